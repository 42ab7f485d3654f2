//! Renames as Burn's `KeyRemapper` does. Each line of input holds a pattern, a
//! replacement and names, in hex and separated by commas. Each line of output
//! holds the new names in the same form, or `refused`.

use regex::Regex;

fn decode(hex: &str) -> String {
    let bytes = (0..hex.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
    String::from_utf8(bytes.collect()).unwrap()
}

fn encode(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02x}")).collect()
}

fn main() {
    for line in std::io::stdin().lines() {
        let fields: Vec<String> = line.unwrap().split(',').map(decode).collect();
        let Ok(pattern) = Regex::new(&fields[0]) else {
            println!("refused");
            continue;
        };
        let names: Vec<String> = fields[2..]
            .iter()
            .map(|name| encode(&pattern.replace_all(name, fields[1].as_str())))
            .collect();
        println!("{}", names.join(","));
    }
}
