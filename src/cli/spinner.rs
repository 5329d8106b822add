//! Shows that long work is going on.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Drawn on standard error, and only where that is a terminal.
pub fn spinner(doing: &'static str) -> ProgressBar {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    bar.set_style(style("{spinner} {msg} {elapsed}"));
    bar.set_message(doing);
    bar.enable_steady_tick(Duration::from_millis(150));
    bar
}

pub fn style(template: &str) -> ProgressStyle {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    style.tick_chars("|/-\\ ").progress_chars("=> ")
}
