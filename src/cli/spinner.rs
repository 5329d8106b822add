//! Progress indicators for slow commands.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Starts a spinner. It is drawn on standard error, and only if that is a terminal.
pub fn spinner(message: &'static str) -> ProgressBar {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    bar.set_style(style("{spinner} {msg} {elapsed}"));
    bar.set_message(message);
    bar.enable_steady_tick(Duration::from_millis(150));
    bar
}

pub fn style(template: &str) -> ProgressStyle {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    style.tick_chars("|/-\\ ").progress_chars("=> ")
}
