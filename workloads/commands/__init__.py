"""Subcommands that the studies add to the command line by entry point."""
