import pytest
from tests.sources.files.exports import NOON, row, save

from xbook.config.loading import load_config
from xbook.config.settings import Config


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def followed():
    return [account.handle for account in load_config().target_accounts]


def test_with_nothing_it_writes_the_defaults(xbook):
    assert xbook(None, "init").stdout == "config.yaml\n"
    assert load_config() == Config()


def test_handles_are_taken_as_people_type_them(xbook):
    xbook(None, "init", "@ana,", "https://x.com/ben?s=20", "ANA", "007", "cy.example.org")
    assert followed() == ["ana", "ben", "007", "cy.example.org"]


def test_files_give_the_accounts_and_the_source(xbook, tmp_path):
    file = save(tmp_path / 'my "posts": é/a.json', [row("1", "ben"), row("2", "ana")])
    xbook(None, "init", "--posts", file.parent.name, "--output", "books/one.yaml")
    config = load_config(tmp_path / "books/one.yaml")
    assert [account.handle for account in config.target_accounts] == ["ana", "ben"]
    assert config.source.files == (str(file.parent),)


def test_one_handle_is_the_author_only_of_files_that_name_none(xbook, tmp_path):
    xbook(None, "init", "ana", "--posts", save(tmp_path / "a.json", [row()]))
    assert load_config().source.author is None
    xbook(None, "init", "ana", "--force", "--posts", save(tmp_path / "a.csv", f"time,text\n{NOON},Hi"))
    assert load_config().source.author == "ana"


def test_past_the_limit_the_busiest_accounts_are_listed(xbook, tmp_path):
    rows = [row(str(number), f"a{min(number, 1000)}") for number in range(1002)]
    done = xbook(None, "init", "--posts", save(tmp_path / "a.json", rows))
    assert "only the 1,000 busiest" in done.stderr
    assert (len(handles := followed()), "a1000" in handles) == (1000, True)


def test_a_config_is_replaced_only_by_force(xbook):
    xbook(None, "init", "ana")
    refused = xbook(None, "init", "ben")
    assert (refused.exit_code, "--force" in refused.stderr, followed()) == (2, True, ["ana"])
    xbook(None, "init", "ben", "--force")
    assert followed() == ["ben"]


@pytest.mark.parametrize(("argument", "cause"), [("ana!", "is not a handle"), ("a.csv", "with --posts")])
def test_what_is_no_handle_writes_nothing(xbook, tmp_path, argument, cause):
    save(tmp_path / "a.csv", "")
    refused = xbook(None, "init", argument)
    assert (refused.exit_code, cause in refused.stderr, (tmp_path / "config.yaml").exists()) == (2, True, False)
