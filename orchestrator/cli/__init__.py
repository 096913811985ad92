"""The foldsweep command: one thin module per subcommand."""
