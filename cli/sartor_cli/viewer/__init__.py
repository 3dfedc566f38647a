"""`sartor view`: a page in the browser, and the loopback server behind it."""
