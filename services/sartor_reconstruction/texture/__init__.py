"""The texture stage: the photo where it sees a surface well, and a completion where it does not."""
