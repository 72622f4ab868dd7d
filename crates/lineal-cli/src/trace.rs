//! `--trace FILE`.

use std::path::{Path, PathBuf};

use lineal::{Error, Fit, Options, Result};
use lineal_io::{Output, Outputs};

use crate::allow_closed_pipe;

/// A file that is opened before the fit, so that a bad path wastes no work.
pub struct TraceFile(Output);

impl TraceFile {
    pub fn create(
        path: Option<&Path>,
        options: &Options,
        inputs: &[PathBuf],
        outputs: &mut Outputs,
    ) -> Result<Option<Self>> {
        let Some(path) = path else { return Ok(None) };
        if !options.has_trace() {
            return Err(Error::usage(
                "the closed form takes no steps, so --trace has none to write",
            )
            .help("add --method descent, --method boost, or a penalty with --ridge or --lasso"));
        }
        outputs.create(Some(path), inputs).map(Self).map(Some)
    }

    pub fn write(self, fit: &Fit) -> Result<()> {
        let trace = fit.trace().ok_or_else(|| Error::usage("this model has no trace to write"))?;
        let (names, columns) = trace.columns();
        let part = |part| Ok((part == 0).then(|| columns.clone()));
        allow_closed_pipe(lineal_io::write_parts(&names, part, self.0, 1))
    }
}
