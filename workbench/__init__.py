"""The lightning-workbench application."""
