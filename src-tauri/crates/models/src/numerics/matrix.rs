//! Dense matrices. Only this file knows faer, and it uses few of its routines, since each one is slow to compile.

use std::ops::{Index, IndexMut};

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::{factor, inverse};
use faer::{Accum, MatMut, MatRef, Par};

/// Stored column after column.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Matrix {
    pub rows: usize,
    pub columns: usize,
    pub cells: Vec<f64>,
}

/// The lower triangle whose product with its transpose is some matrix. Cells above the diagonal mean nothing.
#[derive(Debug, Clone)]
pub struct Cholesky(Matrix);

pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    // Separate sums let the compiler use vector instructions.
    let ((left, left_rest), (right, right_rest)) = (left.as_chunks::<4>(), right.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (left, right) in left.iter().zip(right) {
        sums = std::array::from_fn(|lane| sums[lane] + left[lane] * right[lane]);
    }
    sums.iter().sum::<f64>() + left_rest.iter().zip(right_rest).map(|(left, right)| left * right).sum::<f64>()
}

pub fn add_scaled(target: &mut [f64], factor: f64, values: &[f64]) {
    target.iter_mut().zip(values).for_each(|(target, value)| *target += factor * value);
}

pub fn products(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(left, right)| left * right).collect()
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, cells: vec![0.0; rows * columns] }
    }

    pub fn identity(size: usize) -> Self {
        Self::of(size, size, &|row, column| f64::from(row == column))
    }

    pub fn of(rows: usize, columns: usize, cell: &dyn Fn(usize, usize) -> f64) -> Self {
        let cells = (0..columns).flat_map(|column| (0..rows).map(move |row| cell(row, column))).collect();
        Self { rows, columns, cells }
    }

    pub fn of_columns(rows: usize, columns: &[Vec<f64>]) -> Self {
        Self { rows, columns: columns.len(), cells: columns.concat() }
    }

    pub fn column(&self, column: usize) -> &[f64] {
        &self.cells[column * self.rows..][..self.rows]
    }

    pub fn column_mut(&mut self, column: usize) -> &mut [f64] {
        &mut self.cells[column * self.rows..][..self.rows]
    }

    pub fn each_column(&self) -> impl Iterator<Item = &[f64]> {
        (0..self.columns).map(|column| self.column(column))
    }

    pub fn push_column(&mut self, column: &[f64]) {
        self.cells.extend_from_slice(column);
        self.columns += 1;
    }

    /// Each column, changed into one of the same length.
    pub fn mapped(&self, change: &dyn Fn(&[f64]) -> Vec<f64>) -> Self {
        let mut cells = Vec::with_capacity(self.cells.len());
        self.each_column().for_each(|column| cells.extend(change(column)));
        Self { cells, ..*self }
    }

    pub fn row(&self, row: usize) -> Vec<f64> {
        (0..self.columns).map(|column| self[(row, column)]).collect()
    }

    pub fn part(&self, rows: &[usize], columns: &[usize]) -> Self {
        Self::of(rows.len(), columns.len(), &|row, column| self[(rows[row], columns[column])])
    }

    pub fn transposed(&self) -> Self {
        Self::of(self.columns, self.rows, &|row, column| self[(column, row)])
    }

    pub fn scaled(&self, factor: f64) -> Self {
        Self { cells: self.cells.iter().map(|cell| cell * factor).collect(), ..*self }
    }

    pub fn add_scaled(&mut self, factor: f64, other: &Self) {
        add_scaled(&mut self.cells, factor, &other.cells);
    }

    /// Adds a multiple of a vector's product with its own transpose.
    pub fn add_square(&mut self, factor: f64, vector: &[f64]) {
        for (column, value) in vector.iter().enumerate() {
            add_scaled(self.column_mut(column), factor * value, vector);
        }
    }

    pub fn apply(&self, vector: &[f64]) -> Vec<f64> {
        let mut result = vec![0.0; self.rows];
        let used = self.each_column().zip(vector).filter(|(_, factor)| **factor != 0.0);
        used.for_each(|(column, &factor)| add_scaled(&mut result, factor, column));
        result
    }

    pub fn apply_transposed(&self, vector: &[f64]) -> Vec<f64> {
        self.each_column().map(|column| dot(column, vector)).collect()
    }

    /// The vector's transpose, times this, times the vector.
    pub fn form(&self, vector: &[f64]) -> f64 {
        dot(vector, &self.apply(vector))
    }

    pub fn times(&self, other: &Self) -> Self {
        product(self.view(), other.view())
    }

    pub fn transposed_times(&self, other: &Self) -> Self {
        product(self.view().transpose(), other.view())
    }

    /// The transpose of `outer`, times this, times `outer`.
    pub fn between(&self, outer: &Self) -> Self {
        outer.transposed_times(&self.times(outer))
    }

    /// The columns' products with one another, with a weight for each row.
    pub fn gram(&self, weights: &[f64]) -> Self {
        self.transposed_times(&self.mapped(&|column| products(column, weights)))
    }

    /// Reads the lower triangle. None unless the matrix is positive definite.
    pub fn cholesky(mut self) -> Option<Cholesky> {
        let room = factor::cholesky_in_place_scratch::<f64>(self.rows, Par::Seq, Default::default());
        let (mut buffer, plain) = (MemBuffer::new(room), factor::LltRegularization::default());
        let stack = MemStack::new(&mut buffer);
        factor::cholesky_in_place(self.view_mut(), plain, Par::Seq, stack, Default::default()).ok()?;
        Some(Cholesky(self))
    }

    /// The eigenvalues of a small symmetric matrix and, as columns, its eigenvectors, by Jacobi's rotations.
    pub fn eigen(mut self) -> (Vec<f64>, Self) {
        let (size, mut vectors) = (self.rows, Self::identity(self.rows));
        for _ in 0..60 {
            let mut is_diagonal = true;
            for (first, second) in (0..size).flat_map(|second| (0..second).map(move |first| (first, second))) {
                let (own, other, shared) = (self[(first, first)], self[(second, second)], self[(second, first)]);
                if shared.abs() <= 1e-15 * (own * other).abs().sqrt() || shared.is_nan() {
                    continue;
                }
                is_diagonal = false;
                let (sine, cosine) = (0.5 * (2.0 * shared / (other - own)).atan()).sin_cos();
                let turn = |matrix: &mut Self, one, another| {
                    let (a, b): (f64, f64) = (matrix[one], matrix[another]);
                    (matrix[one], matrix[another]) = (cosine * a - sine * b, sine * a + cosine * b);
                };
                (0..size).for_each(|at| turn(&mut self, (at, first), (at, second)));
                (0..size).for_each(|at| turn(&mut self, (first, at), (second, at)));
                (0..size).for_each(|at| turn(&mut vectors, (at, first), (at, second)));
            }
            if is_diagonal {
                break;
            }
        }
        ((0..size).map(|at| self[(at, at)]).collect(), vectors)
    }

    /// Orthonormal columns for all that is at right angles to this matrix's columns.
    pub fn complement(&self) -> Self {
        let mut left = Self::identity(self.rows);
        let remove = |left: &mut Self, direction: &[f64]| {
            let length = dot(direction, direction).sqrt();
            let unit: Vec<f64> = direction.iter().map(|value| value / length).collect();
            left.add_square(-1.0, &unit);
            unit
        };
        let mut rank = 0;
        for column in self.each_column() {
            let direction = left.apply(&left.apply(column));
            if dot(&direction, &direction) > 1e-24 * dot(column, column) {
                remove(&mut left, &direction);
                rank += 1;
            }
        }
        let next = |_| {
            let longest = (0..self.rows).max_by(|&a, &b| left[(a, a)].total_cmp(&left[(b, b)])).unwrap_or(0);
            let direction = left.column(longest).to_vec();
            remove(&mut left, &direction)
        };
        Self::of_columns(self.rows, &(rank..self.rows).map(next).collect::<Vec<_>>())
    }

    fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.cells, self.rows, self.columns)
    }

    fn view_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_column_major_slice_mut(&mut self.cells, self.rows, self.columns)
    }
}

fn product(left: MatRef<f64>, right: MatRef<f64>) -> Matrix {
    let mut result = Matrix::zeros(left.nrows(), right.ncols());
    faer::linalg::matmul::matmul(result.view_mut(), Accum::Replace, left, right, 1.0, Par::Seq);
    result
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.cells[column * self.rows + row]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.cells[column * self.rows + row]
    }
}

impl Cholesky {
    /// Divides by the triangle.
    pub fn forward(&self, vector: &mut [f64]) {
        for (at, column) in self.0.each_column().enumerate() {
            vector[at] /= column[at];
            let factor = -vector[at];
            add_scaled(&mut vector[at + 1..], factor, &column[at + 1..]);
        }
    }

    /// Divides by the triangle's transpose.
    pub fn backward(&self, vector: &mut [f64]) {
        for at in (0..self.0.rows).rev() {
            let column = self.0.column(at);
            vector[at] = (vector[at] - dot(&column[at + 1..], &vector[at + 1..])) / column[at];
        }
    }

    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let mut solved = vector.to_vec();
        self.forward(&mut solved);
        self.backward(&mut solved);
        solved
    }

    /// The upper triangle whose product with its transpose is the inverse.
    pub fn whitening(&self) -> Matrix {
        let mut result = Matrix::identity(self.0.rows);
        (0..self.0.rows).for_each(|column| self.backward(result.column_mut(column)));
        result
    }

    pub fn inverse(&self) -> Matrix {
        let size = self.0.rows;
        let mut result = Matrix::zeros(size, size);
        let mut buffer = MemBuffer::new(inverse::inverse_scratch::<f64>(size, Par::Seq));
        inverse::inverse(result.view_mut(), self.0.view(), Par::Seq, MemStack::new(&mut buffer));
        for column in 0..size {
            (0..column).for_each(|row| result[(row, column)] = result[(column, row)]);
        }
        result
    }

    /// Of the whole matrix.
    pub fn log_determinant(&self) -> f64 {
        (0..self.0.rows).map(|at| 2.0 * self.0[(at, at)].ln()).sum()
    }
}
