"""The Reward lab: a module for each tab."""
