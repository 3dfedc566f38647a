"""Readers and writers of the files that go in and come out."""
