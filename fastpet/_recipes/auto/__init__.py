"""The auto forests: features made from the columns, members grown on them, and their blend."""
