"""The database: its connections, its tables and a module of queries for each."""
