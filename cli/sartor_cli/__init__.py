"""The `sartor` command. It imports torch only when a command needs a model."""
