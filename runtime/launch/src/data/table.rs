//! Numbers in text, as `.csv` and `.txt` files hold them.
//!
//! Rows are read left to right and top to bottom. Headings above the numbers, empty rows and `#`
//! comments are skipped. Anything else that is not a number is an error, so nothing shifts unseen.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};

use super::Number;

/// Commas come last, as with any other separator they may be decimal marks.
const SEPARATORS: [u8; 4] = *b";\t|,";

pub struct Table<'a> {
    /// The text from the first row of numbers on, and the number of that line.
    body: &'a str,
    first_line: usize,
    /// All that stands above them.
    above: &'a str,
    /// The last line of words there.
    heading: &'a str,
    separator: u8,
    /// The first column has an empty title or none, as when pandas or R write their row numbers.
    has_index: bool,
    has_empty_title: bool,
    decimal_comma: bool,
}

impl<'a> Table<'a> {
    pub fn new(text: &'a str) -> Result<Self> {
        let (mut body, mut first_line, mut heading) = (text, 1, "");
        let first_row = loop {
            let line = lines(body).next().context("it holds no numbers")?;
            // With one column, an empty row is saved as `""`. Above a heading it is no missing value.
            let is_spacer = || {
                let mut rest = lines(body).skip(1).filter(|line| !is_blank(line));
                content(line) == "\"\"" && rest.next().is_some_and(is_heading)
            };
            if !is_blank(line) && !is_spacer() {
                if !is_heading(line) {
                    break line.trim();
                }
                heading = line.trim_end();
            }
            (body, first_line) = (&body[line.len()..], first_line + 1);
        };
        let separator = SEPARATORS.into_iter().find(|&mark| first_row.contains(char::from(mark)));
        let separator = separator.unwrap_or(if body.contains(',') { b',' } else { b' ' });
        let has_empty_title =
            heading.trim_start_matches('"').starts_with(char::from(separator)) && separator != b' ';
        let has_row_names = first_row.starts_with('"')
            && first_row.matches('"').count() == 2
            && heading.starts_with('"')
            && cells(heading, separator).count() + 1 == cells(first_row, separator).count();
        let (above, has_index) =
            (&text[..text.len() - body.len()], has_empty_title || has_row_names);
        let decimal_comma = separator != b',' && has_decimal_commas(body, separator)?;
        if separator == b',' {
            check_columns(heading, body, first_line)?;
        } else if separator == b';' {
            check_points(body, first_line)?;
        }
        Ok(Self {
            body,
            first_line,
            above,
            heading,
            separator,
            has_index,
            has_empty_title,
            decimal_comma,
        })
    }

    /// A heading that ends in a number, and so may have been meant as a value.
    pub fn doubtful_heading(&self) -> Option<&str> {
        let last_word = content(self.heading).trim_end_matches('"').rsplit(' ').next();
        last_word.and_then(Number::parse).map(|_| self.heading)
    }

    fn titles(&self) -> impl Iterator<Item = &'a str> {
        cells(self.heading, self.separator).skip(self.has_empty_title.into())
    }

    /// What may be the titles of the columns, the nearest first. A row of units may follow the
    /// titles, and NumPy writes them as a comment.
    pub fn title_rows(&self, width: usize) -> Vec<Vec<&'a str>> {
        const MOST: usize = 4;
        let titles = |line: &'a str| {
            let cells = cells(line.trim_start_matches('#'), self.separator);
            Vec::from_iter(cells.skip(self.has_empty_title.into()))
        };
        let rows: Vec<_> = lines(self.above).map(titles).filter(|it| it.len() == width).collect();
        rows.into_iter().rev().take(MOST).collect()
    }

    /// The number of each line of values, and its cells.
    fn rows(&self) -> impl Iterator<Item = (usize, impl Iterator<Item = &'a str>)> {
        let (separator, skipped) = (self.separator, self.has_index.into());
        let filled = (self.first_line..).zip(lines(self.body)).filter(|(_, line)| !is_blank(line));
        filled.map(move |(number, line)| (number, cells(line, separator).skip(skipped)))
    }

    /// The first line that has another number of values than the titles and the first row have.
    pub fn ragged_line(&self) -> Option<usize> {
        let titles = self.titles().count();
        let mut counts = self.rows().map(|(number, cells)| (number, cells.count()));
        counts.next().filter(|&(_, count)| titles > 1 && count == titles)?;
        Some(counts.find(|&(_, count)| count != titles)?.0)
    }

    /// Whether it starts with `0,1,2` above fractions, which is how pandas titles plain columns.
    pub fn may_start_with_titles(&self) -> bool {
        let mut rows = self.rows().map(|(_, cells)| Vec::from_iter(cells));
        let (Some(first), Some(second)) = (rows.next(), rows.next()) else { return false };
        self.heading.is_empty()
            && first.len() > 1
            && first.iter().enumerate().all(|(index, cell)| cell.parse() == Ok(index))
            && second.iter().all(|cell| cell.contains('.'))
    }

    /// Hands over each value's text in order, and returns how many each row has, if that is
    /// the same for all.
    pub fn for_each(&self, mut visit: impl FnMut(&str) -> Result<()>) -> Result<Option<usize>> {
        let titles = self.titles().count();
        let (mut first_count, mut is_even, mut short_line) = (None, true, None);
        for (line, number) in lines(self.body).zip(self.first_line..) {
            if is_blank(line) {
                continue;
            }
            if let Some(short) = short_line {
                bail!("line {short}: the row has fewer values than there are columns");
            }
            let count = self.row(line, &mut visit).with_context(|| format!("line {number}"))?;
            let first = *first_count.get_or_insert(count);
            is_even &= count == first;
            // A list may wrap anywhere, but a row that ends in an empty cell has lost a value.
            let end = line.trim_end_matches([' ', '\r', '\n']);
            if count < first.max(titles) && end.ends_with(char::from(self.separator)) {
                short_line = Some(number);
            }
        }
        Ok(first_count.filter(|_| is_even))
    }

    fn row(&self, line: &str, visit: &mut impl FnMut(&str) -> Result<()>) -> Result<usize> {
        let mut count = 0;
        for cell in cells(line, self.separator).skip(self.has_index.into()) {
            count += 1;
            ensure!(!cell.is_empty(), "value {count} is missing");
            let mut text = Cow::Borrowed(cell);
            if self.decimal_comma {
                text = text.replace(',', ".").into();
            }
            if !text.is_ascii() {
                text = text.replace('\u{2212}', "-").into();
            }
            visit(&text)?;
        }
        Ok(count)
    }
}

/// Lines with their endings, of which a lone carriage return is one.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let first_break = text.find(['\r', '\n']).map(|at| &text[at..]);
    let is_old_mac = first_break.is_some_and(|at| !at.trim_start_matches('\r').starts_with('\n'));
    text.split_inclusive(if is_old_mac { '\r' } else { '\n' })
}

/// A line without its comment and whatever pads its end.
fn content(line: &str) -> &str {
    let comment = line.find('#').filter(|&at| !is_error_code(&line[at..]));
    let text = &line[..comment.unwrap_or(line.len())];
    let text = text.trim_end_matches(|c: char| c.is_whitespace() || ",;|\x1a".contains(c));
    if text.contains(|c| !",;|\t\"".contains(c)) || text == "\"\"" { text } else { "" }
}

/// Whether the text begins like a spreadsheet's `#DIV/0!` or `#N/A`.
fn is_error_code(text: &str) -> bool {
    let word = text.split([' ', ',', ';', '\t', '"', '\r', '\n']).next().unwrap_or_default();
    word == "#N/A" || (word.ends_with(['!', '?']) && !word.contains(char::is_lowercase))
}

fn is_blank(line: &str) -> bool {
    content(line).is_empty()
}

/// The cells of a line, without quotes. A separator inside quotes separates nothing.
fn cells(line: &str, separator: u8) -> impl Iterator<Item = &str> + Clone {
    let mut quoted = false;
    let separates = move |c: char| {
        quoted ^= c == '"';
        !quoted && (c == char::from(separator) || (separator == b' ' && c.is_whitespace()))
    };
    let cells =
        content(line).split(separates).filter(move |cell| separator != b' ' || !cell.is_empty());
    cells.map(|cell| cell.trim().trim_matches('"').trim())
}

/// Whether a line is words. One that mixes words and numbers in its cells is a faulty row instead.
fn is_heading(line: &str) -> bool {
    let is_value = |cell: &str| {
        let first_word = cell.split_whitespace().next().unwrap_or_default();
        Number::parse(first_word).is_some()
            || cell
                .trim_start_matches(['-', '+', '.', '(', '\u{2212}'])
                .starts_with(char::is_numeric)
            || is_error_code(cell)
            || ["n/a", "NA", "N/A", "null", "NULL", "None", "-"].contains(&cell)
    };
    let separator = SEPARATORS.into_iter().find(|&mark| line.contains(char::from(mark)));
    let cells = cells(line, separator.unwrap_or(b','));
    // pandas titles its columns 0, 1, 2 and so on, after an empty title for the row numbers.
    let is_numbering = cells.clone().zip(-1..).all(|(cell, n)| cell.parse().unwrap_or(-1) == n);
    match cells.clone().next() {
        Some("") if is_numbering => cells.count() > 1,
        _ => !cells.clone().any(is_value),
    }
}

/// Whether a cell is like `1,234`, with this mark.
fn could_be_thousands(cell: &str, mark: char) -> bool {
    cell.trim_start_matches('-').split_once(mark).is_some_and(|(whole, rest)| {
        let are_digits = rest.bytes().all(|byte| byte.is_ascii_digit());
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3 && are_digits
    })
}

/// Refuses `1.234` between semicolons, unless another number shows the point to be a decimal mark.
/// Spreadsheets write semicolons in the countries where a point separates thousands.
fn check_points(body: &str, first_line: usize) -> Result<()> {
    let mut dotted = lines(body).zip(first_line..).flat_map(|(line, number)| {
        cells(line, b';').filter(|cell| cell.contains('.')).map(move |cell| (cell, number))
    });
    if let Some((example, number)) = dotted.next()
        && could_be_thousands(example, '.')
        && dotted.all(|(cell, _)| could_be_thousands(cell, '.'))
    {
        bail!(
            "line {number}: the point in `{example}` could be a decimal mark or separate thousands; \
             leave out thousands separators, or separate the values with commas"
        );
    }
    Ok(())
}

fn has_decimal_commas(body: &str, separator: u8) -> Result<bool> {
    let all_cells = || lines(body).flat_map(|line| cells(line, separator));
    let Some(example) = all_cells().find(|cell| cell.contains(',')) else { return Ok(false) };
    let is_doubtful = |cell: &str| !cell.contains(',') || could_be_thousands(cell, ',');
    ensure!(
        !all_cells().any(|cell| cell.contains('.')) && !all_cells().all(is_doubtful),
        "the comma in `{example:.40}` could be a decimal mark or separate thousands; \
         write numbers as 1234.5"
    );
    Ok(true)
}

/// Refuses `1,5` under a single title: it is one number to some, and two to others.
fn check_columns(heading: &str, body: &str, first_line: usize) -> Result<()> {
    let is_one_title = !heading.is_empty() && !heading.contains([',', ' ']);
    let could_be_decimal = |line: &str| line.matches(',').count() <= 1 && !line.contains('.');
    if is_one_title
        && lines(body).all(could_be_decimal)
        && let Some((line, number)) =
            lines(body).zip(first_line..).find(|(l, _)| content(l).contains(','))
    {
        bail!(
            "line {number}: under the one title `{heading:.40}`, `{:.40}` could be one number or \
             two; use a point as the decimal mark, or give each column a title",
            line.trim()
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<f64>, String> {
        let mut values = Vec::new();
        let visit = |cell: &str| {
            values.push(f64::from_bits(Number::parse_as(cell, oclemu_ir::Scalar::F64)?));
            Ok(())
        };
        let rows = Table::new(text).and_then(|table| table.for_each(visit));
        rows.map(|_| values).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn tables_as_people_save_them_give_the_same_values() {
        for text in [
            "1.5,2\n-3,4\n",
            "1.5 2 -3 4",
            "Run seven\n\"\"\nvalue\n1.5\n2\n-3\n4\n",
            "1.5\r2\r-3\r4",
            "x,y\r\n1.5,2\r\n\r\n,\r\n-3,4\r\n",
            "Run 7 of 2024,\n\nx;y\n1,5;2\n-3;4\n",
            "sep=;\n\"1.5\";\"2\";\n\"\u{2212}3\";\"4\";\n",
            "# from savetxt\n1.5e0\t2\n-3\t4 # last\n",
            ",0,1\n0,1.5,2\n1,-3,4\n",
            "\"\",\"x\",\"y\"\n\"1\",1.5,2\n\"2\",-3,4\n",
            "\"x\" \"y\"\n\"1\" 1.5 2\n\"2\" -3 4\n",
            "1.5, 2, -3,\n4\n",
            "1.5;2.000\n-3;4\n",
        ] {
            assert_eq!(read(text), Ok(vec![1.5, 2.0, -3.0, 4.0]), "{text:?}");
        }
    }

    #[test]
    fn what_is_missing_or_ambiguous_is_named() {
        for (text, message) in [
            ("x,y\n", "no numbers"),
            ("1,,3\n", "line 1: value 2 is missing"),
            ("1,2\n3,\n5,6\n", "line 2: the row has fewer"),
            ("l,2\n3,4\n", "line 1: `l` is not a number"),
            ("x,y\n#DIV/0!,2\n3,4\n", "line 2: `#DIV/0!`"),
            ("x,y\nabout 1,2\n3,4\n", "line 2: `about 1`"),
            ("n/a\n2\n", "line 1: `n/a`"),
            ("\"\"\n2\n", "line 1: value 1 is missing"),
            ("x,y\n1,\n3,\n", "line 2: the row has fewer"),
            ("1\t2\n3\t\n5\t6\n", "line 2: the row has fewer"),
            ("1,2\ntotal,3\n", "line 2: `total`"),
            ("1,234;5\n", "thousands"),
            ("1;2\n3;4.000\n", "line 2: the point in `4.000`"),
            ("\"1,5\",2\n", "`1,5` is not a number"),
            ("x\n1,5\n2,5\n", "one number or two"),
        ] {
            assert!(read(text).is_err_and(|error| error.contains(message)), "{text:?}");
        }
    }
}
