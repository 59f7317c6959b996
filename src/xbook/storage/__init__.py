"""Postgres, its migrations, and the artifact store."""
