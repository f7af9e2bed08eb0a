//! Boils the compiler's output down to what the kernel's author needs: above all, the names that are not modelled.

use super::outline::Kernel;
use super::source::ENTRY_POINT;

const MOST_ERRORS: usize = 8;
/// Of a message with template arguments, which can run to pages.
const MOST_LETTERS: usize = 300;

/// How g++ and clang say that a name is unknown: the words before it, and those after.
const UNKNOWN_NAME: [(&str, &str); 12] = [
    ("", " was not declared in this scope"),
    ("", " has not been declared"),
    ("", " is not a member of"),
    ("", " does not name a"),
    ("", " in namespace"),
    ("there are no arguments to ", ""),
    ("has no member named ", ""),
    ("no member named ", ""),
    ("no type named ", ""),
    ("no template named ", ""),
    ("use of undeclared identifier ", ""),
    ("unknown type name ", ""),
];

struct Diagnostic<'a> {
    /// `file:line`. For an error inside our headers, the kernel's line that led there.
    place: &'a str,
    message: &'a str,
}

/// The text in quotes that follows `before` and is followed by `after`.
fn quoted<'a>(message: &'a str, before: &str, after: &str) -> Option<&'a str> {
    let rest = if before.is_empty() { message } else { message.split_once(before)?.1 };
    let (name, rest) = rest.strip_prefix('\'')?.split_once('\'')?;
    rest.starts_with(after).then_some(name)
}

fn unknown_name(message: &str) -> Option<&str> {
    UNKNOWN_NAME.iter().find_map(|(before, after)| quoted(message, before, after))
}

fn explain_unknown(name: &str) -> String {
    let example = match name {
        "TILING_KEY_VAR" => "1",
        "TILING_DATA" => "NameOfTheStruct",
        _ if name.starts_with("DTYPE_") => "half",
        _ => return format!("`{name}` is not declared. If it is part of Ascend C, it is not modelled"),
    };
    format!("`{name}` is a macro that CANN's build supplies; define it, as in -D {name}={example}")
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(MOST_LETTERS).map_or(text.into(), |(end, _)| format!("{}...", &text[..end]))
}

fn without_column(place: &str) -> &str {
    let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    match place.rsplit_once(':') {
        Some((rest, column)) if is_number(column) && rest.rsplit_once(':').is_some_and(|(_, line)| is_number(line)) => {
            rest
        }
        _ => place,
    }
}

fn errors<'a>(output: &'a str, own_headers: &str) -> Vec<Diagnostic<'a>> {
    let (mut errors, mut caller) = (Vec::new(), None);
    for line in output.lines() {
        if let Some((place, _)) = line.split_once(":   required from").filter(|_| !line.starts_with(own_headers)) {
            caller.get_or_insert(place);
        } else if let Some((place, message)) = line.split_once(": error: ").or(line.split_once(": fatal error: ")) {
            let place = caller.take().filter(|_| place.starts_with(own_headers)).unwrap_or(place);
            errors.push(Diagnostic { place: without_column(place), message });
        } else if let Some((place, _)) =
            line.split_once(": note: in instantiation").filter(|_| !line.starts_with(own_headers))
        {
            // clang names the callers after the error.
            let inner = errors.last_mut().filter(|error: &&mut Diagnostic<'_>| error.place.starts_with(own_headers));
            inner.into_iter().for_each(|error| error.place = without_column(place));
        } else if let Some(at) = line.find("undefined reference to") {
            errors.push(Diagnostic { place: "while linking", message: &line[at..] });
        }
    }
    errors
}

fn explain(message: &str) -> String {
    let missing_file = message.strip_suffix(": No such file or directory").or(quoted(message, "", " file not found"));
    if let Some(file) = missing_file {
        format!("cannot find {file}; add the directory that holds it. If it is one of CANN's, it is not modelled")
    } else if let Some(call) = quoted(message, "no matching function for call to ", "") {
        format!("no form that is declared or modelled takes `{}`", shortened(call))
    } else if message.starts_with("explicit specialization in non-namespace scope") {
        "g++ takes no explicit specialisation inside a class, though bisheng does; install clang, and leave CXX unset"
            .into()
    } else {
        shortened(message)
    }
}

/// `None` if the output has no error that can be read.
pub(super) fn summarise(output: &str, own_headers: &str, entry: &str, kernels: &[Kernel]) -> Option<String> {
    let (at_entry, errors): (Vec<_>, Vec<_>) =
        errors(output, own_headers).into_iter().partition(|error| error.place.starts_with(ENTRY_POINT));
    if errors.is_empty() {
        let reason = shortened(at_entry.first()?.message);
        let show = |kernel: &Kernel| {
            format!("{}{}", kernel.name, if kernel.qualifiers.contains("template<") { "<...>" } else { "" })
        };
        let names = kernels.iter().map(show).collect::<Vec<_>>().join(", ");
        let known = if kernels.is_empty() { String::new() } else { format!("\n  its kernels are: {names}") };
        return Some(format!("  `{entry}` cannot be its entry: {reason}{known}"));
    }
    // What follows an unknown name is mostly its echo.
    let mut names = Vec::new();
    let mut lines = Vec::new();
    for error in &errors {
        match unknown_name(error.message) {
            Some(name) if names.contains(&name) => {}
            Some(name) => {
                names.push(name);
                lines.push(format!("  {}: {}", error.place, explain_unknown(name)));
            }
            None if names.is_empty() => lines.push(format!("  {}: {}", error.place, explain(error.message))),
            None => {}
        }
    }
    lines.dedup();
    let more = lines.len().saturating_sub(MOST_ERRORS);
    lines.truncate(MOST_ERRORS);
    lines.extend((more > 0).then(|| format!("  and {more} more")));
    Some(lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTPUT: &str = "k.cpp: In function 'void k()':
k.cpp:3:14: error: 'Sort32' is not a member of 'AscendC'
k.cpp:3:21: error: expected primary-expression before 'half'
k.cpp:4:5: error: use of undeclared identifier 'Sort32'
k.cpp:5:9: error: 'class AscendC::TPipe' has no member named 'InitSpm'
<entry point>:1:53: error: 'k' was not declared in this scope";

    #[test]
    fn each_unknown_name_is_given_once_without_its_echoes() {
        let expected = "  k.cpp:3: `Sort32` is not declared. If it is part of Ascend C, it is not modelled\n  \
                        k.cpp:5: `InitSpm` is not declared. If it is part of Ascend C, it is not modelled";
        assert_eq!(summarise(OUTPUT, "/own", "k", &[]).unwrap(), expected);
    }

    #[test]
    fn a_macro_of_the_build_is_asked_for() {
        let summary =
            summarise("k.cpp:2:1: error: 'DTYPE_X' was not declared in this scope", "/own", "k", &[]).unwrap();
        assert!(summary.ends_with("-D DTYPE_X=half"), "{summary}");
    }

    #[test]
    fn an_error_in_our_headers_is_put_on_the_line_that_led_there() {
        let output =
            "/own/a.h:1:2:   required from 'f'\nk.cpp:7:3:   required from here\n/own/b.h:9:1: error: no such type";
        assert_eq!(summarise(output, "/own", "k", &[]).unwrap(), "  k.cpp:7: no such type");
        let output = "/own/b.h:9:1: error: no such type\nk.cpp:7:3: note: in instantiation of 'f' requested here";
        assert_eq!(summarise(output, "/own", "k", &[]).unwrap(), "  k.cpp:7: no such type");
    }

    #[test]
    fn any_output_gives_a_short_summary() {
        let (mut rng, letters) = (fastrand::Rng::with_seed(2), OUTPUT.chars().chain(['é'; 400]).collect::<Vec<_>>());
        for _ in 0..2000 {
            let pieces = (0..rng.usize(..40)).map(|_| (rng.usize(..letters.len()), rng.usize(..200)));
            let output: String = pieces.flat_map(|(start, len)| letters[start..].iter().take(len)).collect();
            assert!(
                summarise(&output, "/own", "k", &[]).is_none_or(|summary| summary.lines().count() <= MOST_ERRORS + 1)
            );
        }
    }
}
