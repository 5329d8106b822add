//! A builder for Markdown reports.
//!
//! Stored text goes only into code spans. There no renderer makes a link, a mention, an image or HTML of it, which
//! escaping alone would not prevent.

use crate::model::*;

pub fn code(text: impl ToString) -> String {
    let text = text.to_string();
    let text = escape(text.trim());
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    if text.is_empty() { String::new() } else { format!("{fence}{pad}{text}{pad}{fence}") }
}

pub fn or_none(text: Option<impl ToString>) -> String {
    text.map_or_else(|| "-".to_owned(), code)
}

pub fn time(at: Option<Time>) -> String {
    at.map_or_else(|| "unknown".to_owned(), Time::to_second)
}

/// An incident report in Markdown, built block by block.
pub struct Page(String);

impl Page {
    pub fn titled(title: &str, read_status: &ReadStatus) -> Self {
        let mut page = Self(String::new());
        page.block(format!("# Incident report: {title}"));
        for problem in read_status.problems() {
            page.block(format!("> **Incomplete:** {}", code(problem.to_error())));
        }
        page
    }

    pub fn finish(self) -> String {
        self.0.trim_end().to_owned() + "\n"
    }

    pub fn block(&mut self, text: impl AsRef<str>) {
        self.0 += &format!("{}\n\n", text.as_ref());
    }

    pub fn list(&mut self, items: impl IntoIterator<Item = String>) {
        let items: Vec<_> = items.into_iter().map(|item| format!("- {item}")).collect();
        self.block(items.join("\n"));
    }

    pub fn table<const N: usize>(&mut self, headers: [&str; N], rows: Vec<[String; N]>) {
        if rows.is_empty() {
            return self.block("None on record.");
        }
        // A bar ends a cell even in a code span. Some renderers let a backslash before the escape
        // undo it, so the two are kept apart.
        let cell = |text: String| text.replace("\\|", "\\ |").replace('|', "\\|");
        let head = [headers.map(str::to_owned), headers.map(|_| "---".to_owned())];
        let rows =
            head.into_iter().chain(rows).map(|row| format!("| {} |", row.map(cell).join(" | ")));
        self.block(rows.collect::<Vec<_>>().join("\n"));
    }
}
