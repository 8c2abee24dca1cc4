//! From a frame to the matrix of a model, and to the rows of that matrix at which its means are taken.

mod basis;
mod coding;
mod grid;

pub use basis::Basis;
pub use coding::Coding;
pub use grid::Grid;
