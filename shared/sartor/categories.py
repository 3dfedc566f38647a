"""The kinds of layer that an outfit has. The numbers are part of the file formats."""

from enum import IntEnum


class Category(IntEnum):
    BODY = 0
    HAIR = 1
    TOP = 2
    OUTER = 3
    PANTS = 4
    SKIRT = 5
    DRESS = 6
    SHOES = 7
    HOSIERY = 8

    @property
    def label(self) -> str:
        """The name in files, messages and on the command line."""
        return self.name.lower()


CLOTH = (Category.TOP, Category.OUTER, Category.PANTS, Category.SKIRT, Category.DRESS)
USUAL_ORDER = (  # from the innermost out
    Category.HOSIERY, Category.SHOES, Category.PANTS, Category.SKIRT, Category.DRESS, Category.TOP, Category.OUTER,
    Category.HAIR,
)  # fmt: skip
_ALTERNATIVES = ({Category.DRESS, Category.TOP}, {Category.DRESS, Category.PANTS, Category.SKIRT})


def excluded_by(category: Category) -> set[Category]:
    """The other categories that are seldom worn with it."""
    return {other for group in _ALTERNATIVES if category in group for other in group} - {category}
