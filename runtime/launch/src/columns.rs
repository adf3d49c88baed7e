//! Files with a row for each element, whose columns may leave out padding or be in another order.

use std::collections::{HashMap, VecDeque};

use anyhow::Result;

use crate::element::Slot;
use crate::{Element, data};

/// For each column, the index of the slot that it fills, unless it is left out.
pub struct Columns(Vec<Option<usize>>);

impl Columns {
    /// For rows that have a value for each member and none for padding, such as three for a `float3`.
    pub fn without_padding(element: &Element, width: usize) -> Option<Self> {
        let members: Vec<_> = members(element).map(Some).collect();
        (members.len() == width && width < element.slots.len()).then_some(Self(members))
    }

    /// For titles that name every member, such as `w,z,y,x` or `id,x,y,z,w` for a `float4`.
    pub fn titled(element: &Element, titles: &[&str]) -> Option<Self> {
        let (wanted, all) = (members(element).count(), element.slots.len());
        let has_several_elements = titles.len() > all && titles.len().is_multiple_of(all);
        if wanted < 2 || has_several_elements {
            return None;
        }
        let spellings: [fn(&str) -> String; 2] = [str::to_owned, loosely];
        let mut matches = spellings.into_iter().map(|it| Self::matching(element, titles, it));
        matches.find(|columns| columns.used().count() == wanted)
    }

    /// If most members are named, a title that stands where another member is read from.
    pub fn misplaced_title<'a>(element: &Element, titles: &[&'a str]) -> Option<&'a str> {
        let (found, members) =
            (Self::matching(element, titles, loosely), Vec::from_iter(members(element)));
        let is_astray =
            |&(column, slot): &(usize, usize)| column != slot && members.get(column) != Some(&slot);
        let (column, _) = found.used().find(is_astray)?;
        (2 * found.used().count() > members.len().max(2)).then(|| titles[column])
    }

    /// Members with one name, as those of an array have, take its columns in order.
    fn matching(element: &Element, titles: &[&str], spell: fn(&str) -> String) -> Self {
        let mut free = HashMap::<_, VecDeque<_>>::new();
        for (column, title) in titles.iter().enumerate() {
            free.entry(spell(title)).or_default().push_back(column);
        }
        let mut columns = vec![None; titles.len()];
        for slot in members(element) {
            let mut names = names_of(element, slot).into_iter();
            if let Some(column) = names.find_map(|name| free.get_mut(&spell(&name))?.pop_front()) {
                columns[column] = Some(slot);
            }
        }
        Self(columns)
    }

    /// Each column that is not left out, with its slot.
    pub fn used(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.0.iter().enumerate().filter_map(|(column, &slot)| Some((column, slot?)))
    }

    /// Whether a value is wanted. Values are counted across the rows.
    pub fn takes(&self, value: usize) -> bool {
        self.0[value % self.0.len()].is_some()
    }

    /// The type of a row.
    pub fn row(&self, element: &Element) -> Element {
        let slots: Vec<_> = self.used().map(|(_, slot)| element.slots[slot].clone()).collect();
        Element { size: slots.iter().map(bytes_of).sum::<usize>() as u64, slots, ..*element }
    }

    /// Turns the bytes of rows into those of elements.
    pub fn spread(&self, element: &Element, rows: &[u8]) -> Result<Vec<u8>> {
        let (offsets, row_size) = (element.offsets(), self.row(element).size as usize);
        let mut bytes = data::reserve((rows.len() / row_size) as u64 * element.size)?;
        for mut row in rows.chunks_exact(row_size) {
            let start = bytes.len();
            bytes.resize(start + element.size as usize, 0);
            for (_, slot) in self.used() {
                let value;
                (value, row) = row.split_at(bytes_of(&element.slots[slot]));
                bytes[start + offsets[slot]..][..value.len()].copy_from_slice(value);
            }
        }
        Ok(bytes)
    }
}

/// The indices of the slots that are no padding.
fn members(element: &Element) -> impl Iterator<Item = usize> {
    (0..element.slots.len()).filter(|&slot| !element.slots[slot].is_padding)
}

fn bytes_of(slot: &Slot) -> usize {
    slot.scalar.bytes() as usize
}

/// The titles that may mean a slot, the surest first: `pos`, `pos.x`, and then `x`.
fn names_of(element: &Element, slot: usize) -> Vec<String> {
    let Slot { member, lane, .. } = &element.slots[slot];
    let is_in_vector = *lane > 0 || element.slots.get(slot + 1).is_some_and(|next| next.lane > 0);
    let letters = ["xyzw", "rgba"].iter().filter_map(|names| names.get(*lane..=*lane));
    let lanes = letters.map(String::from).chain([format!("s{lane:x}")]).filter(|_| is_in_vector);
    if member.is_empty() {
        return lanes.collect();
    }
    let index = is_in_vector.then(|| format!("{member}[{lane}]"));
    let qualified = lanes.clone().map(|lane| format!("{member}.{lane}"));
    [member.to_string()].into_iter().chain(qualified).chain(index).chain(lanes).collect()
}

/// Without case, punctuation or a unit, so that `Pos_X (m)` is `pos.x`.
fn loosely(title: &str) -> String {
    let name = [" (", " ["].iter().filter_map(|unit| title.find(unit)).min();
    let letters = title[..name.unwrap_or(title.len())].chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}
