import pytest

from xbook.cli.running import SAMPLE_EDITIONS


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_demo_publishes_its_book(site, source):
    programs = site.install(source, site.wheel if source == "wheel" else f"git+{site.clone.as_uri()}")
    assert site.run("id", "-u").strip() != "0"
    assert site.run(programs / "python", "-c", "import xbook; print(xbook.__file__)").startswith(str(programs.parent))

    home = site.home / f"home-{source}"
    printed = site.run(programs / "xbook", "demo", XBOOK_HOME=home)

    for edition in SAMPLE_EDITIONS:
        assert f"{edition}: published {home}/books/{edition}/book.md" in printed
    site.run(programs / "xbook", "check", home / f"books/{SAMPLE_EDITIONS[-1]}/book.md", XBOOK_HOME=home)
