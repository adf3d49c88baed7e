//! One stamp for each byte of a page, held as spans until the accesses prove irregular.

use crate::cells::Cells;
use crate::page::PAGE_SIZE;
use crate::spans::{Span, Spans};
use crate::stamp::{Layout, Stamp};

#[derive(Debug)]
pub(crate) enum Layer {
    Spans { spans: Spans, strays: u32 },
    Cells(Cells),
}

impl Default for Layer {
    fn default() -> Self {
        Self::Spans { spans: Spans::default(), strays: 0 }
    }
}

/// How a page is divided. No access to it has covered only part of a granule.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grain {
    /// A granule has `1 << shift` bytes.
    pub shift: u8,
    /// Whether the page is short-lived, so that speed counts for more than size.
    pub transient: bool,
}

impl Grain {
    pub fn size(self) -> u16 {
        1 << self.shift
    }

    /// How many granules a page has.
    fn count(self) -> usize {
        PAGE_SIZE as usize >> self.shift
    }

    #[inline]
    fn cell(self, byte: u16) -> usize {
        usize::from(byte >> self.shift)
    }

    /// How many lone granules a layer takes before it turns to cells. Small granules make cells
    /// costly.
    fn most_strays(self) -> u32 {
        if self.transient { 4 } else { 1024 >> (2 * self.shift.min(2)) }
    }

    /// This many spans take as much memory as cells.
    fn most_spans(self) -> usize {
        self.count() / 4
    }
}

impl Layer {
    pub fn spans(&self) -> Option<&Spans> {
        match self {
            Self::Spans { spans, .. } => Some(spans),
            Self::Cells(_) => None,
        }
    }

    #[inline]
    pub fn get(&self, byte: u16, grain: Grain) -> Stamp {
        match self {
            Self::Cells(cells) => cells.get(grain.cell(byte)),
            Self::Spans { spans, .. } if spans.all().is_empty() => crate::stamp::NONE,
            Self::Spans { spans, .. } => spans.get(byte),
        }
    }

    /// Stamps the granule that starts at `byte`.
    #[inline]
    pub fn set(&mut self, byte: u16, stamp: Stamp, grain: Grain, layout: &Layout) {
        match self {
            Self::Cells(cells) => cells.set(grain.cell(byte), stamp),
            Self::Spans { spans, strays } => {
                let extended = spans.set(Span::constant(byte, byte + grain.size(), stamp), layout);
                *strays += u32::from(!extended);
                if *strays > grain.most_strays() {
                    self.expand(grain);
                }
            }
        }
    }

    /// Follows a search that changed nothing. Many of those also call for cells.
    #[inline]
    pub fn note_search(&mut self, grain: Grain) {
        if let Self::Spans { strays, .. } = self {
            *strays += 1;
            if *strays > 16 * grain.most_strays() {
                self.expand(grain);
            }
        }
    }

    pub fn unset(&mut self, byte: u16, grain: Grain) {
        match self {
            Self::Cells(cells) => cells.unset(grain.cell(byte)),
            Self::Spans { spans, .. } => _ = spans.cut(byte, byte + grain.size()),
        }
    }

    pub fn set_span(&mut self, span: Span, grain: Grain, layout: &Layout) {
        match self {
            Self::Cells(cells) => fill(cells, &span, grain),
            Self::Spans { spans, .. } => {
                spans.set(span, layout);
                if spans.all().len() > grain.most_spans() {
                    self.expand(grain);
                }
            }
        }
    }

    /// Turns it into cells, if it is not yet.
    #[inline]
    pub fn cells(&mut self, grain: Grain) -> &mut Cells {
        if self.spans().is_some() {
            self.expand(grain);
        }
        let Self::Cells(cells) = self else { unreachable!("it has just been expanded") };
        cells
    }

    #[cold]
    fn expand(&mut self, grain: Grain) {
        let mut cells = Cells::default();
        for span in self.spans().into_iter().flat_map(|spans| spans.all().iter().rev()) {
            fill(&mut cells, span, grain);
        }
        *self = Self::Cells(cells);
    }

    /// Follows the page from `grain` to granules that are `parts` times smaller.
    pub fn refine(&mut self, grain: Grain, parts: usize) {
        if let Self::Cells(cells) = self {
            cells.split(grain.count(), parts);
        }
    }

    /// Cells stay cells: what was irregular once is likely to be so again.
    pub fn clear(&mut self) {
        match self {
            Self::Cells(cells) => cells.clear(),
            Self::Spans { spans, strays } => {
                spans.clear();
                *strays = 0;
            }
        }
    }
}

fn fill(cells: &mut Cells, span: &Span, grain: Grain) {
    for byte in (span.start..span.end).step_by(grain.size().into()) {
        cells.set(grain.cell(byte), span.at(byte));
    }
}
