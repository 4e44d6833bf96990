"""From files as people save them to tables and bars."""
