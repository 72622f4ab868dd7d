//! The moments of each window, at a cost that does not grow with its length.
//!
//! Nothing is ever subtracted, so a huge value leaves no trace once it has left the window. The
//! times come in blocks as long as a window. Each window is then the end of one block and the start
//! of the next, whose sums are kept running backward and forward (van Herk, Gil and Werman).

use super::rows::{GROUP, TIME, WindowRowsPass};
use crate::base::{Double, Error, Result, Shift, WINDOW, packed, vectorized};
use crate::design::Design;
use crate::source::BUDGET;
use crate::spec::Window;

/// One group's way through its times.
#[derive(Default)]
struct Track {
    time: f64,
    /// How many times are done.
    done: usize,
    /// The sums of the current time, of the block's earlier times, and then for each place in the
    /// block: of its own time if that is done, and otherwise of the last block from there on.
    sums: Vec<Double>,
}

pub(super) struct Slider {
    window: Window,
    /// For each column: where a row has its value and any rounding error, and its shift.
    columns: Vec<([Option<usize>; 2], Shift)>,
    weight: Option<usize>,
    size: usize,
    tracks: Vec<Track>,
    /// By group, how many rows are still to come.
    left: Vec<u64>,
    /// How many sums all the tracks hold.
    held: usize,
    values: Vec<Double>,
    total: Vec<Double>,
}

/// Takes a group, the time at which a window ends, and that window's sums.
type Take<'a> = &'a mut dyn FnMut(u32, f64, &[Double]);

#[inline(always)]
fn add(totals: &mut [Double], more: &[Double]) {
    totals.iter_mut().zip(more).for_each(|(total, &more)| total.accumulate(more));
}

impl Slider {
    pub fn new(design: &Design, pass: &WindowRowsPass, window: Window, left: Vec<u64>) -> Self {
        let position = |number: Option<usize>| pass.position(number?);
        let column = |number: usize| {
            ([Some(number), design.rounding_error(number)].map(position), design.shift(number))
        };
        let columns: Vec<_> = design.columns.iter().map(|of| column(of.number)).collect();
        // The sums are a packed triangle, and the count of the rows comes last.
        let (size, tracks) =
            (packed(columns.len(), 0) + 1, left.iter().map(|_| Track::default()).collect());
        let (values, total) = (vec![Double::ZERO; columns.len()], vec![Double::ZERO; size]);
        Self {
            window,
            columns,
            weight: position(design.frame.weights),
            size,
            tracks,
            left,
            held: 0,
            values,
            total,
        }
    }

    /// Adds the next row of its group, and hands on any window that is then known to be whole.
    pub fn add(&mut self, row: &[f64], take: Take<'_>) -> Result<()> {
        let (group, time, size) = (row[GROUP] as usize, row[TIME], self.size);
        let changed = || Error::data("the data changed between two readings");
        self.left[group] = self.left[group].checked_sub(1).ok_or_else(changed)?;
        if self.tracks[group].sums.is_empty() {
            self.tracks[group].sums = vec![Double::ZERO; 2 * size];
            self.held += 2 * size;
        } else if self.tracks[group].time != time {
            self.close(group, take);
        }
        let (track, root) = (&mut self.tracks[group], self.weight.map_or(1.0, |at| row[at].sqrt()));
        vectorized!({
            for (value, &([own, error], Shift { origin, scale })) in
                self.values.iter_mut().zip(&self.columns)
            {
                let (own, error) = (own.map_or(1.0, |at| row[at]), error.map_or(0.0, |at| row[at]));
                *value = Double((own - origin) * scale * root, error * scale * root);
            }
            let mut sums = track.sums.iter_mut();
            for (at, &left) in self.values.iter().enumerate() {
                for (&right, sum) in self.values[..=at].iter().zip(&mut sums) {
                    sum.accumulate(left * right);
                }
            }
        });
        (track.time, track.sums[size - 1].0) = (time, track.sums[size - 1].0 + 1.0);
        if self.left[group] == 0 {
            self.close(group, take);
            self.held -= std::mem::take(&mut self.tracks[group]).sums.len();
        }
        if self.held <= BUDGET / size_of::<Double>() / 2 {
            return Ok(());
        }
        let problem = format!(
            "the sums that {WINDOW} keeps for these groups need more than {} GiB",
            BUDGET >> 30
        );
        Err(Error::model(problem)
            .help("use a shorter window or fewer columns, or sort the file by group"))
    }

    /// Ends a group's current time.
    fn close(&mut self, group: usize, take: Take<'_>) {
        let (track, size) = (&mut self.tracks[group], self.size);
        let (current, rest) = track.sums.split_at_mut(size);
        add(rest, current);
        self.total.copy_from_slice(&rest[..size]);
        track.done += 1;
        if let Window::Times(length) = self.window {
            let place = (track.done - 1) % length;
            if track.done <= length {
                self.held += size;
                track.sums.resize((3 + place) * size, Double::ZERO);
            }
            track.sums.copy_within(..size, (2 + place) * size);
            add(&mut self.total, &track.sums[(3 + place) * size..]);
            if place + 1 == length {
                track.sums[size..2 * size].fill(Double::ZERO);
                for place in (1..length).rev() {
                    let (earlier, later) = track.sums[(1 + place) * size..].split_at_mut(size);
                    add(earlier, later);
                }
            }
        }
        track.sums[..size].fill(Double::ZERO);
        if !matches!(self.window, Window::Times(length) if track.done < length) {
            take(group as u32, track.time, &self.total);
        }
    }
}
