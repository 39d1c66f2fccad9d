"""Tasks that users define in a TOML file of Datalog rules."""
