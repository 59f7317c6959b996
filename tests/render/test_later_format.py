import pytest

from xbook.book.edition import Book
from xbook.errors import XbookError


def test_a_book_of_a_later_format_asks_for_an_upgrade_whatever_else_has_changed():
    with pytest.raises(XbookError, match=r"has format 2, .* Upgrade xbook"):
        Book.model_validate_json('{"parts": [], "chapters": "elsewhere", "format": 2}')
