//! A program's parameters as the words that a kernel receives.

use super::{Divisor, Op, Program, Step, WideDivisor, Width, each};
use crate::error::expect;

impl Program {
    /// The number of words that a kernel receives for the parameters.
    pub const fn word_count(&self) -> usize {
        self.first_word(self.len)
    }

    /// The parameters in order, for a kernel that computes in `width`. One that is divided by
    /// takes the four words of a [`Divisor`] or [`WideDivisor`], and any other takes one.
    pub(crate) fn launch_words(&self, width: Width, mut push: impl FnMut(u64)) {
        for (i, step) in self.steps().iter().enumerate() {
            let Step::Parameter(number) = *step else { continue };
            match (self.is_divisor(i), width) {
                (false, _) => push(number as u64),
                (true, Width::Narrow) => {
                    let words = expect(Divisor::new(number as u32)).words();
                    words.into_iter().for_each(|word| push(word.into()));
                }
                (true, Width::Wide) => {
                    expect(WideDivisor::new(number as u64)).words().into_iter().for_each(&mut push);
                }
            }
        }
    }

    /// The number of words that the parameters before step `end` take.
    pub(crate) const fn first_word(&self, end: usize) -> usize {
        let mut words = 0;
        each!(for i in 0..end {
            if let Step::Parameter(_) = self.steps[i] {
                words += if self.is_divisor(i) { 4 } else { 1 };
            }
        });
        words
    }

    const fn is_divisor(&self, step: usize) -> bool {
        each!(for i in step..self.len {
            if let Step::Apply { op: Op::Div | Op::Rem, right, .. } = self.steps[i]
                && right.index() == step
            {
                return true;
            }
        });
        false
    }

    /// Whether the two differ in nothing but the values of their parameters.
    pub(crate) fn has_code_of(&self, other: &Self) -> bool {
        let same = |(a, b)| a == b || matches!((a, b), (&Step::Parameter(_), &Step::Parameter(_)));
        self.len == other.len
            && self.steps().iter().zip(other.steps()).all(same)
            && (self.outputs(), self.signed) == (other.outputs(), other.signed)
    }
}
