//! The XML inside xlsx and ods files.

use std::borrow::Cow;
use std::io::BufReader;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use super::Archive;
use super::marks::Outcome;

/// Hands over each event of one of an archive's files. An empty element has a start and an end.
pub fn events(archive: &mut Archive, name: &str, mut take: impl FnMut(Event<'_>)) -> Outcome<()> {
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(archive.by_name(name)?));
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().check_end_names = false;
    let mut buffer = Vec::new();
    loop {
        match reader.read_event_into(&mut buffer)? {
            Event::Eof => return Ok(()),
            event => take(event),
        }
        buffer.clear();
    }
}

pub fn attribute<'a>(tag: &'a BytesStart<'_>, name: &str) -> Option<Cow<'a, str>> {
    tag.try_get_attribute(name).ok()??.normalized_value(XmlVersion::Implicit1_0).ok()
}

pub fn number(tag: &BytesStart<'_>, name: &str) -> Option<u32> {
    attribute(tag, name)?.parse().ok()
}
