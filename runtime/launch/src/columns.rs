//! Files with a row for each element, whose columns may leave out padding or be in another order.

use anyhow::Result;

use crate::element::Slot;
use crate::{Element, data};

/// For each column, the index of the slot that it fills.
pub struct Columns(Vec<usize>);

impl Columns {
    /// For rows that have a value for each member and none for padding, such as three for a `float3`.
    pub fn without_padding(element: &Element, width: usize) -> Option<Self> {
        let members: Vec<_> = members(element).map(|(index, _)| index).collect();
        (members.len() == width && width < element.slots.len()).then_some(Self(members))
    }

    /// For titles that name each member once, such as `w,z,y,x` for a `float4`.
    pub fn titled<'a>(element: &Element, titles: impl Iterator<Item = &'a str>) -> Option<Self> {
        let find = |title| members(element).find(|(_, slot)| is_title_of(title, slot));
        let columns = titles.map(|title| Some(find(title)?.0)).collect::<Option<Vec<_>>>()?;
        let is_complete = columns.len() == members(element).count()
            && members(element).all(|(index, _)| columns.contains(&index));
        (is_complete && columns.len() > 1).then_some(Self(columns))
    }

    /// The type of a row.
    pub fn row(&self, element: &Element) -> Element {
        let slots: Vec<_> = self.0.iter().map(|&index| element.slots[index].clone()).collect();
        Element { size: slots.iter().map(bytes_of).sum::<usize>() as u64, slots, ..*element }
    }

    /// Turns the bytes of rows into those of elements.
    pub fn spread(&self, element: &Element, rows: &[u8]) -> Result<Vec<u8>> {
        let ends = element.slots.iter().scan(0, |end, slot| {
            *end += bytes_of(slot);
            Some(*end - bytes_of(slot)..*end)
        });
        let (places, row_size) = (Vec::from_iter(ends), self.row(element).size as usize);
        let mut bytes = data::reserve((rows.len() / row_size) as u64 * element.size)?;
        for mut row in rows.chunks_exact(row_size) {
            let start = bytes.len();
            bytes.resize(start + element.size as usize, 0);
            for place in self.0.iter().map(|&index| places[index].clone()) {
                let value;
                (value, row) = row.split_at(place.len());
                bytes[start..][place].copy_from_slice(value);
            }
        }
        Ok(bytes)
    }
}

fn members(element: &Element) -> impl Iterator<Item = (usize, &Slot)> {
    element.slots.iter().enumerate().filter(|(_, slot)| !slot.is_padding)
}

fn bytes_of(slot: &Slot) -> usize {
    slot.scalar.bytes() as usize
}

fn is_title_of(title: &str, slot: &Slot) -> bool {
    if !slot.member.is_empty() {
        return *slot.member == *title;
    }
    let letters = ["xyzw", "rgba"].iter().filter_map(|names| names.get(slot.lane..=slot.lane));
    let mut names = letters.map(String::from).chain([format!("s{:x}", slot.lane)]);
    names.any(|name| name.eq_ignore_ascii_case(title))
}
