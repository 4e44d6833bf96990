"""The papers that `nextbell reproduce` knows: their figures, their readings, and our results.

A *reading* is one way to run a method whose description leaves choices open. Each paper is a file
in the folder readings.
"""
