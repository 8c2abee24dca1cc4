//! Linear least squares by Givens rotations. Rows are absorbed one at a time, so memory does not grow with the data.

/// The triangular factor of a matrix, with the rotated right-hand side as its last column.
#[derive(Clone)]
pub struct Triangle {
    size: usize,
    cells: Vec<f64>,
}

impl Triangle {
    pub fn new(size: usize) -> Self {
        Self { size, cells: vec![0.0; size * (size + 1)] }
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        self.cells[row * (self.size + 1) + column]
    }

    /// `row` holds the coefficients and then the right-hand side. It is used up.
    pub fn absorb(&mut self, row: &mut [f64]) {
        for (pivot, kept) in self.cells.chunks_exact_mut(self.size + 1).enumerate() {
            if row[pivot] == 0.0 {
                continue;
            }
            let quick = (kept[pivot] * kept[pivot] + row[pivot] * row[pivot]).sqrt();
            let length = if (1e-150..1e150).contains(&quick) { quick } else { kept[pivot].hypot(row[pivot]) };
            let (cosine, sine) = (kept[pivot] / length, row[pivot] / length);
            for column in pivot..=self.size {
                (kept[column], row[column]) =
                    (cosine * kept[column] + sine * row[column], cosine * row[column] - sine * kept[column]);
            }
        }
    }

    /// The problem with the rows of both.
    pub fn joined(&self, other: &Self) -> Self {
        let mut joined = self.clone();
        other.cells.clone().chunks_exact_mut(self.size + 1).for_each(|row| joined.absorb(row));
        joined
    }

    /// The same problem with only the chosen unknowns, each pulled towards zero by its entry in `damping`.
    pub fn restricted(&self, chosen: &[usize], damping: impl Fn(usize) -> f64) -> Self {
        let mut result = Self::new(chosen.len());
        let mut row = Vec::with_capacity(chosen.len() + 1);
        for line in 0..self.size {
            row.clear();
            row.extend(chosen.iter().chain([&self.size]).map(|&column| self.at(line, column)));
            result.absorb(&mut row);
        }
        for (position, &unknown) in chosen.iter().enumerate() {
            row.fill(0.0);
            row[position] = damping(unknown);
            result.absorb(&mut row);
        }
        result
    }

    pub fn column_length(&self, column: usize) -> f64 {
        (0..=column).fold(0.0, |length, row| self.at(row, column).hypot(length))
    }

    /// The column's product with the right-hand side: positive if raising its unknown helps.
    pub fn pull(&self, column: usize) -> f64 {
        (0..=column).map(|row| self.at(row, column) * self.at(row, self.size)).sum()
    }

    /// How far the sum of squares falls with this step, or with the best step.
    pub fn gain(&self, step: Option<&[f64]>) -> f64 {
        let gain = |row: usize| {
            let right = self.at(row, self.size);
            let moved =
                step.map_or(right, |step| (row..self.size).map(|column| self.at(row, column) * step[column]).sum());
            moved * (2.0 * right - moved)
        };
        (0..self.size).map(gain).sum()
    }

    /// The solution. An unknown that the others already account for gets 0.
    pub fn solve(&self) -> Vec<f64> {
        let mut values: Vec<f64> = (0..self.size).map(|row| self.at(row, self.size)).collect();
        for row in (0..self.size).rev() {
            let known: f64 = (row + 1..self.size).map(|column| self.at(row, column) * values[column]).sum();
            let is_redundant = self.at(row, row).abs() <= 1e-14 * self.column_length(row);
            values[row] = if is_redundant { 0.0 } else { (values[row] - known) / self.at(row, row) };
        }
        values
    }

    /// An unknown's variance for errors of unit variance. Infinite if the other columns can stand in for its own.
    pub fn variance(&self, unknown: usize) -> f64 {
        let order: Vec<usize> = (0..self.size).filter(|&other| other != unknown).chain([unknown]).collect();
        // A trace of damping keeps a redundant pair among the others from absorbing this column through rounding.
        let trace = |other: usize| if other == unknown { 0.0 } else { 1e-13 * self.column_length(other) };
        let own = self.restricted(&order, trace).at(self.size - 1, self.size - 1).abs();
        if own > 1e-10 * self.column_length(unknown) { own.powi(-2) } else { f64::INFINITY }
    }
}
