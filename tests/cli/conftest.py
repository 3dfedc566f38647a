import pytest


@pytest.fixture(autouse=True)
def _photos(tmp_path):
    """A file for each behaviour of the stand-in stages."""
    for word in ("person", "other", "nobody", "nomodel", "crash", "hold"):
        (tmp_path / f"{word}.jpg").write_text(word)
