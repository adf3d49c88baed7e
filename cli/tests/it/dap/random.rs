//! Seeded random requests, some of them damaged. Each must get its response.

use fastrand::Rng;
use serde_json::{Value, json};

use super::Editor;
use crate::fuzz::{cases, mutate, random};
use crate::support::Folder;

const LAUNCHES: [&str; 3] = [
    "k.cl --global 16 --local 4 --arg in=range:16 --arg out=zeros:16",
    "k.cl --global 8,2 --local 2,2 --arg in=range:6 --arg out=zeros:8 --item 5",
    "faults.cl --global 8 --local 4 --arg x=zeros:16 --kernel tile",
];

/// In these, `#` stands for a number, `$` for a text, and `@` for a value that the adapter has given
/// under the same key.
const REQUESTS: &str = r#"setBreakpoints {"source": {"path": "k.cl"}, "breakpoints": [{"line": #}, {"line": #, "column": #}]}
setBreakpoints {"source": @, "breakpoints": [{"line": @, "condition": $}, {"line": #, "hitCondition": $}]}
setBreakpoints {"source": {"path": $, "sourceReference": #}, "lines": [#, #]}
setBreakpoints {"source": @, "breakpoints": [{"line": #, "logMessage": $}]}
setFunctionBreakpoints {"breakpoints": [{"name": $}, {"name": "twice", "condition": $}]}
setExceptionBreakpoints {"filters": [$, "data-race"]}
dataBreakpointInfo {"name": @, "variablesReference": @}
dataBreakpointInfo {"name": $, "frameId": @}
setDataBreakpoints {"breakpoints": [{"dataId": @, "accessType": "readWrite"}, {"dataId": $}]}
continue {"threadId": @}
next {"threadId": @}
stepIn {"threadId": @}
stepIn {"threadId": #}
stepOut {"threadId": @}
stepBack {"threadId": @}
reverseContinue {"threadId": @}
restart {}
pause {}
cancel {"progressId": $}
threads {}
stackTrace {"threadId": @}
stackTrace {"threadId": #, "startFrame": #, "levels": #}
exceptionInfo {}
scopes {"frameId": @}
variables {"variablesReference": @}
variables {"variablesReference": @, "filter": "indexed", "start": #, "count": #, "format": {"hex": true}}
setVariable {"variablesReference": @, "name": @, "value": $}
setExpression {"expression": $, "value": $, "frameId": @}
readMemory {"memoryReference": @, "offset": #, "count": #}
readMemory {"memoryReference": $, "count": #}
evaluate {"expression": $, "context": "watch", "frameId": @}
evaluate {"expression": $, "context": "clipboard"}
evaluate {"expression": $, "context": "repl", "frameId": #}
completions {"text": $, "column": #}
source {"sourceReference": #}
loadedSources {}
oclemu/launch {}
oclemu/choose {"item": $, "function": $}
oclemu/grid {"expression": $, "over": "launch", "frameId": @}
oclemu/grid {"expression": $, "over": "buffer", "variablesReference": @}
oclemu/grid {"expression": $, "over": "group", "function": $}
oclemu/writer {"expression": $, "cell": #, "cells": #}
oclemu/stopAtEnd {"enabled": true}
oclemu/enterNextKernel {"enabled": true}"#;

const NUMBERS: &str = "0 1 2 3 5 9 14 16 23 27 -1 2147483647 4294967295 9223372036854775807 \
    -9223372036854775808 18446744073709551615 null";
/// None changes `j` or `k`, so every loop ends.
const TEXTS: &str = "|i|b|b.p|b.p.x|out|out[i]|in|x|out + 9|out[0]@4|*out@4294967295|&b|sum(i)|twice|calls|1|5,1|-1|%2|>= 3|\
    i == 5|{i} é {|}{out[i]|0x|0xffffffffffffffff|1:out[3]|99999999999:i|é😀|p é|b |k.cl:9|info |item 7|next|why out[0]";

fn pick<'a>(random: &mut Rng, list: &'a str, separator: char) -> &'a str {
    random.choice(list.split(separator).collect::<Vec<_>>()).unwrap()
}

/// The members of all objects in the adapter's messages, oldest first.
#[derive(Default)]
struct Given(Vec<(String, Value)>);

impl Given {
    fn note(&mut self, value: &Value) {
        for (key, member) in value.as_object().into_iter().flatten() {
            let is_frame = key == "id" && value.get("column").is_some();
            self.0.push((if is_frame { "frameId" } else { key }.into(), member.clone()));
            self.note(member);
        }
        value.as_array().into_iter().flatten().take(8).for_each(|element| self.note(element));
    }

    fn fill(&self, template: &str, random: &mut Rng) -> String {
        let filled = template.char_indices().map(|(at, letter)| match letter {
            '#' => pick(random, NUMBERS, ' ').into(),
            '$' => json!(pick(random, TEXTS, '|')).to_string(),
            '@' => {
                let key = template[..at].rsplit('"').nth(1).unwrap();
                let latest: Vec<_> = self.0.iter().rev().filter(|it| it.0 == key).take(6).collect();
                random.choice(latest).map_or("1".into(), |it| it.1.to_string())
            }
            _ => letter.to_string(),
        });
        filled.collect()
    }
}

#[test]
fn every_request_gets_its_response() {
    let mut random = random();
    for launch in LAUNCHES.iter().cycle().take(cases(3)) {
        let folder = Folder::new()
            .with("k.cl", include_str!("../debug/calls.cl"))
            .with("faults.cl", include_str!("../debug/faults.cl"));
        let launch = json!({"args": shlex::split(launch), "stopOnEntry": true});
        let (mut editor, mut given) = (Editor::configure(folder, launch), Given::default());
        editor.request("configurationDone", json!({}));
        given.note(&editor.event("stopped"));
        for _ in 0..300 {
            let has_ended = editor.events.iter().any(|it| it["event"] == "terminated");
            editor.events.drain(..).for_each(|event| given.note(&event));
            let request = if has_ended { "restart {}" } else { pick(&mut random, REQUESTS, '\n') };
            let (command, template) = request.split_once(' ').unwrap();
            let arguments = given.fill(template, &mut random);
            let mut body = Editor::request_text(command, &arguments).into_bytes();
            if random.u8(..10) == 0 {
                body = mutate(&body, &mut random);
            }
            println!("{}", body.escape_ascii());
            let response = editor.exchange(&body);
            // The engine outlives a panic, and says so.
            let mut messages = editor.events.iter().chain([&response]).map(Value::to_string);
            assert_eq!(messages.find(|it| it.contains("a fault in oclemu")), None);
            given.note(&response);
        }
        assert!(editor.request("threads", json!({}))["threads"].is_array());
    }
}
