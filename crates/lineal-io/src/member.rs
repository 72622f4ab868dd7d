//! One file of an input, whose format is known by its content.

use std::sync::Arc;

use lineal::message::option::SHEET;
use lineal::source::Levels;
use lineal::{Error, Result, words};

use crate::columnar::{ColumnarFile, is_json_lines, is_stata};
use crate::packing::Packing;
use crate::store::Store;
use crate::text::TextFile;
use crate::{ReadOptions, workbook};

const SPSS_HELP: &str = "convert it in Python, with pyreadstat installed: \
                         pandas.read_spss('data.sav').to_csv('data.csv', index=False)";

pub enum Member {
    Text(Arc<TextFile>),
    Columnar(Box<ColumnarFile>),
}

impl Member {
    /// Opens a file. If it begins as the text file `like` does, it is read in the same way.
    pub fn open(store: Store, options: &ReadOptions, like: Option<&TextFile>) -> Result<Self> {
        let mut magic = [0; 16];
        let (handle, magic) = (store.open()?, &mut magic[..store.len.min(16) as usize]);
        handle.read_at(magic, 0)?;
        let packing = Packing::of_magic(magic);
        let text = |file| Self::Text(Arc::new(file));
        let columnar = |file| Self::Columnar(Box::new(file));
        match *magic {
            [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => {
                workbook::open(&store, options).map(text)
            }
            _ if options.sheet.is_some() => {
                Err(Error::usage(format!("{SHEET} needs a workbook, and this is not one"))
                    .at(store.place()))
            }
            [b'P', b'A', b'R', b'1' | b'E', 0..=8 | 14..32 | 128.., ..]
            | [b'P', b'A', b'R', b'1'] => ColumnarFile::parquet(store, options).map(columnar),
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0, ..] | [0xFF, 0xFF, 0xFF, 0xFF, ..] => {
                ColumnarFile::ipc(store, magic[0] == b'A').map(columnar)
            }
            _ if is_stata(magic) => ColumnarFile::stata(store, options).map(columnar),
            [b'$', b'F', b'L', b'2' | b'3', b'@', ..] => {
                Err(Error::data("this is an SPSS file, which lineal does not read")
                    .help(SPSS_HELP)
                    .at(store.place()))
            }
            _ => {
                let header_bytes = like.map_or(0, |like| like.layout.start.len());
                let head = packing.head(&store, &handle, header_bytes + 256)?;
                if is_json_lines(&head[..head.len().min(256)]) {
                    return ColumnarFile::json(store, packing, options).map(columnar);
                }
                TextFile::open(store, packing, &head, options, like).map(text)
            }
        }
    }

    pub fn store(&self) -> &Store {
        match self {
            Self::Text(file) => &file.store,
            Self::Columnar(file) => &file.store,
        }
    }

    pub fn names(&self) -> &Levels {
        match self {
            Self::Text(file) => &file.layout.names,
            Self::Columnar(file) => &file.names,
        }
    }

    /// The position of a column in this file.
    pub fn find(&self, name: &str) -> Result<usize> {
        self.names().find(name).map(|position| position as usize).ok_or_else(|| {
            Error::data(format!("this file has no column `{name}`, although another file has"))
                .help(format!("its columns are {}", words::names(self.names().names())))
                .at(self.store().place())
                .in_column(name)
        })
    }

    pub fn as_text(&self) -> Option<&Arc<TextFile>> {
        match self {
            Self::Text(file) => Some(file),
            Self::Columnar(_) => None,
        }
    }
}
