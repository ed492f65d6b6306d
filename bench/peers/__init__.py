"""The peers' sides of the rows. They are given files and arrays, and time themselves."""
