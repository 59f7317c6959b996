"""Tools for agents, and the commands built on them. docs/tools.md is the manual."""
