//! Columns of numbers that a data frame holds as text, because of a stray word such as `?`.

use lineal::Source;
use lineal::source::{self, Decoder, Form, Request, RowId};

use super::Column;

const ROWS_AT_ONCE: usize = 1 << 10;
/// Fewer different numbers for each word are levels, as in `1`, `2`, `3+`.
const NUMBERS_PER_WORD: usize = 10;
const MOST_WORDS: usize = 5;

/// Whether a column of text is many numbers and a few words. Fitted as levels it would give a
/// coefficient for each number. Text that is all numbers was made text on purpose, as postcodes are.
pub fn is_numbers_with_strays(values: &Column, source: &dyn Source, column: usize) -> bool {
    let mut decoder = Decoder::new(&[Request { column, form: Form::Labels }], &[]);
    let (mut row, mut numbers, mut words) = (0, 0, 0);
    while row < values.len() {
        let end = values.piece_end(row).min(row + ROWS_AT_ONCE);
        let arrays = [values.array(row..end)];
        let decoded = decoder.decode(&arrays, source, RowId::default());
        let Ok([source::Column::Labels(labels)]) = decoded.as_deref() else { return false };
        let levels = labels.dictionary.levels();
        for code in numbers + words..levels.len() {
            match levels.name(code as u32).parse::<f64>() {
                Ok(_) => numbers += 1,
                Err(_) => words += 1,
            }
        }
        if words > MOST_WORDS || (numbers == 0 && end >= ROWS_AT_ONCE) {
            return false;
        }
        row = end;
    }
    words > 0 && numbers >= NUMBERS_PER_WORD * words
}
