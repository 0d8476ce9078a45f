"""The command line: its flags, commands and output."""
