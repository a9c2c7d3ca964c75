"""Readers of users' files, and of data in memory.

`files` chooses the reader by a file's suffix. Whatever can be a table becomes one, and then:

- `columns` gives each column a role, and `signal_tables` or `series_tables` finds the layout;
- `samples` checks the numbers, and marks the missing ones;
- `times` parses the times, `cadence` finds their spacing, and `grid` puts the samples on it.

No reader guesses: where a file is ambiguous, its error names the field of `Choices` that decides.
"""
