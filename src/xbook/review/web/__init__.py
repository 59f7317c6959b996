"""The review page. Whatever hosts it supplies the users, the database and the runs."""
