//! Outside text, made safe to quote.

/// At most `limit` characters on one line, without control characters or marks that hide or reorder text.
pub fn clip(text: &str, limit: usize) -> String {
    let invisible = |character: char| matches!(character, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut characters = text.trim().chars().filter(|character| !invisible(*character));
    let mut clipped: String = (&mut characters)
        .take(limit)
        .map(|character| if character.is_control() { ' ' } else { character })
        .collect();
    if characters.next().is_some() {
        clipped.push('…');
    }
    clipped
}

/// A warning about these names, if there are any. It gives the first few and counts the rest.
pub fn warning_about<'a>(doubt: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    warning_about_up_to(10, doubt, names)
}

pub fn warning_about_up_to<'a>(
    most: usize,
    doubt: &str,
    mut names: impl Iterator<Item = &'a str>,
) -> Option<String> {
    let shown = (&mut names).take(most).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 if shown.is_empty() => None,
        0 => Some(format!("{doubt}: {shown}")),
        more => Some(format!("{doubt}: {shown} and {more} more")),
    }
}
