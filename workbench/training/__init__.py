"""From a config to the commands that train, and from episodes to the rows that they train on."""
