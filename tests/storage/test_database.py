import pytest

from xbook.errors import InputError
from xbook.storage.database import Database


@pytest.mark.parametrize("password", ["se@cret", "secret/word", "se%cret"])
def test_an_unescaped_password_is_not_repeated(password, monkeypatch):
    monkeypatch.setenv("PGHOSTADDR", "not an address")  # Nothing is looked up, or connected to.
    with pytest.raises(InputError, match="malformed") as caught:
        Database({"dsn": f"postgresql://xbook:{password}@127.0.0.1/xbook"})
    assert "cret" not in str(caught.value)
