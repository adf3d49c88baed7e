//! Counts and work-items, as every message spells them.

/// `work-item (3,0,0)`
pub fn work_item([x, y, z]: [u64; 3]) -> String {
    format!("work-item ({x},{y},{z})")
}

/// `1,048,576`
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// `1 finding`, `1,024 findings`, `2 launches`
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(count))
}
