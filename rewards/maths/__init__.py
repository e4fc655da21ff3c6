"""Finding a mathematical answer in a reply, and deciding whether it equals another."""
