"""Tables of cells with their headings, from users' files. `reading.read_table` is the way in."""
