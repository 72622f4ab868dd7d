//! The library against R, NIST, exact arithmetic, and its own plain paths.

mod absorbed;
mod calibration;
mod check;
mod combinations;
mod compare;
mod conclusions;
mod exact;
mod explain;
mod formulas;
mod generalized;
mod hierarchical;
mod inference;
mod invariance;
mod jackknife;
mod layers;
mod methods;
mod model_file;
mod nist;
mod pictures;
mod reference;
mod several;
mod simulate;
mod subsets;
mod support;
mod traps;
mod validation;
