"""What other tools say about order, ownership and retention, where the tables in ../builtin/ won't do."""
