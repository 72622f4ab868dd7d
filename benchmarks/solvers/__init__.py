"""Seeded problems for each of lineal's iterative solvers, and their best answers."""
