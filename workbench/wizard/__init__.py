"""The wizard without its screens: the draft, the forms that come from the schema, and each step's trial."""
