//! Walks the frames of a file, and steps over damage.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::frame::{FrameHead, HEAD, Kind, SYNC};
use super::{Loss, MAGIC, ReadError, VERSION};
use crate::codec::record;
use crate::{Header, MAX_RANKS};

/// Where a frame's body lies.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub offset: u64,
    length: u32,
    checksum: u32,
}

impl Extent {
    /// The body, if it can be read and is sound.
    pub fn read(&self, file: &File) -> Option<Vec<u8>> {
        let mut body = vec![0; self.length as usize];
        file.read_exact_at(&mut body, self.offset).ok()?;
        self.checked(body)
    }

    /// The same, from a copy of the file.
    pub fn read_copy(&self, copy: &[u8]) -> Option<Vec<u8>> {
        self.checked(copy.get(self.offset as usize..)?.get(..self.length as usize)?.into())
    }

    fn checked(&self, body: Vec<u8>) -> Option<Vec<u8>> {
        (crc32fast::hash(&body) == self.checksum).then_some(body)
    }

    pub fn damaged(&self) -> Loss {
        Loss::Damaged { offset: self.offset, bytes: self.length.into() }
    }
}

pub struct Scan {
    input: BufReader<File>,
    offset: u64,
    /// The file's length when the scan began.
    pub length: u64,
    pub losses: Vec<Loss>,
}

impl Scan {
    /// Opens a file and reads its header.
    pub fn open(path: &Path) -> Result<(Self, Header), ReadError> {
        // Opening a pipe would wait for a writer.
        if !path.metadata()?.is_file() {
            return Err(ReadError::Foreign);
        }
        let mut input = BufReader::with_capacity(4096, File::open(path)?);
        let mut start = Vec::new();
        input.by_ref().take(12).read_to_end(&mut start)?;
        match start
            .split_first_chunk()
            .map(|(magic, version)| (magic, version.try_into().map(u32::from_le_bytes)))
        {
            _ if start.is_empty() => return Err(ReadError::Empty),
            Some((MAGIC, Ok(1..=VERSION))) => {}
            Some((MAGIC, Ok(version @ 1..))) => return Err(ReadError::Newer(version)),
            Some((MAGIC, _)) => return Err(ReadError::Header),
            _ => return Err(ReadError::Foreign),
        }
        let length = input.get_ref().metadata()?.len();
        let mut scan = Self { input, offset: 12, length, losses: Vec::new() };
        let body = scan
            .next()?
            .filter(|(head, _)| head.kind == Kind::HEADER)
            .and_then(|(_, at)| at.read(scan.file()));
        match body.and_then(|body| record::decode::<Header>(&body)) {
            Some(header) if header.world_size > MAX_RANKS => Err(ReadError::TooManyRanks(header.world_size)),
            Some(header) if header.rank.0 < header.world_size => Ok((scan, header)),
            _ => Err(ReadError::Header),
        }
    }

    pub fn file(&self) -> &File {
        self.input.get_ref()
    }

    /// Where the next frame should begin.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Takes in what has been appended since the file was opened.
    pub fn refresh(&mut self) -> io::Result<()> {
        self.length = self.file().metadata()?.len();
        Ok(())
    }

    /// The next frame with a sound head.
    pub fn next(&mut self) -> io::Result<Option<(FrameHead, Extent)>> {
        let start = self.offset;
        let mut bytes = [0; HEAD];
        while self.length.saturating_sub(self.offset) >= HEAD as u64 {
            self.input.read_exact(&mut bytes)?;
            let Some(head) = FrameHead::parse(&bytes) else {
                self.input.seek_relative(1 - HEAD as i64)?;
                let skipped = self.input.skip_until(SYNC[0])?;
                self.input.seek_relative(-1)?;
                self.offset += skipped.max(1) as u64;
                continue;
            };
            if self.offset > start {
                self.losses.push(Loss::Damaged { offset: start, bytes: self.offset - start });
            }
            let extent =
                Extent { offset: self.offset + HEAD as u64, length: head.length, checksum: head.checksum };
            if extent.offset + u64::from(head.length) > self.length {
                break;
            }
            self.input.seek_relative(head.length.into())?;
            self.offset = extent.offset + u64::from(head.length);
            return Ok(Some((head, extent)));
        }
        if start < self.length {
            self.losses.push(Loss::Cut { offset: start });
        }
        self.offset = self.length;
        Ok(None)
    }
}
