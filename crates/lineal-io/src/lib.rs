//! lineal.
