use pawl_core::Json;
use pawl_core::undo::compare::*;

fn json(text: &str) -> Json {
    Json::parse_lenient(&text.replace('\'', "\"")).unwrap()
}

/// `calls` are the arguments of the action and of its undo.
fn judge(calls: [&str; 2], states: [&str; 3], has_met_other_work: bool) -> &'static str {
    let ([args, undo], [before, after, undone]) = (calls.map(json), states.map(json));
    match (Change {
        args: &args,
        undo_args: &[undo],
        before: &before,
        after: &after,
        has_met_other_work,
        has_undo_function: false,
    })
    .judge(&undone)
    {
        Verdict::PutBack => "back",
        Verdict::Unchanged { sets_old_value: true, .. } => "declined",
        Verdict::Unchanged { .. } => "unchanged",
        Verdict::Differs { .. } => "differs",
    }
}

#[test]
#[rustfmt::skip]
fn an_undo_took_if_what_matters_went_back_whatever_the_stamps_do() {
    let (set, none) = (["{'t':'b'}", "{'t':'a'}"], ["{}", "{}"]);
    let (pay, price) = (["{'amount':30}"; 2], ["{'price':20}", "{'price':10}"]);
    let put_whole = ["{'t':'b'}", "{'body':{'t':'a','n':1,'etag':'x','updatedAt':'09:00'}}"];
    for (calls, states, verdict) in [
        (set, ["{'t':'a','v':1}", "{'t':'b','v':2}", "{'t':'a','v':3}"], "back"),
        (set, ["{'t':'a','edits':0}", "{'t':'b','edits':1}", "{'t':'a','edits':1}"], "back"),
        (set, ["{'t':'a','by':'ana'}", "{'t':'b','by':'bot'}", "{'t':'a','by':'bot'}"], "back"),
        (set, ["{'t':'a','by':'a'}", "{'t':'b','by':'bot'}", "{'t':'a','by':'bot'}"], "back"),
        (set, ["{'t':'a','log':[1]}", "{'t':'b','log':[1,2]}", "{'t':'a','log':[1,2,3]}"], "back"),
        (set, ["{'t':'a','x':1}", "{'t':'b','x':1}", "{'t':'a','x':0}"], "back"),
        (put_whole, ["{'t':'a','n':1,'etag':'x'}", "{'t':'b','n':2,'etag':'q'}", "{'t':'a','n':3,'etag':'f'}"], "back"),
        (put_whole, ["{'t':'a','updatedAt':'09:00'}", "{'t':'b','updatedAt':'10:00'}", "{'t':'a','updatedAt':'10:00'}"], "back"),
        (none, ["['a','b']", "['b']", "['b','a']"], "back"),
        (none, ["{'id':1,'t':'a'}", "{'pawl/error':'gone'}", "{'id':9,'t':'a'}"], "back"),
        (none, ["{'s':'draft'}", "{'s':'live'}", "{'s':'withdrawn'}"], "back"),
        (set, ["{'t':'a'}", "{'t':'b'}", "{'t':'b'}"], "declined"),
        (set, ["{'t':'a','v':1}", "{'t':'b','v':2}", "{'t':'b','v':3}"], "declined"),
        (["{'version':'2'}", "{'version':'1'}"], ["{'version':'1'}", "{'version':'2'}", "{'version':'2'}"], "declined"),
        (["{'t':'b','o':'y'}", "{'t':'a'}"], ["{'t':'a','o':'x'}", "{'t':'b','o':'y'}", "{'t':'a','o':'y'}"], "unchanged"),
        (none, ["{'sum':100,'version':1}", "{'sum':90,'version':2}", "{'sum':90,'version':3}"], "unchanged"),
        (none, ["{'version':1}", "{'version':2}", "{'version':2}"], "unchanged"),
        (none, ["{'id':1}", "{'pawl/error':'gone'}", "{'pawl/error':'gone'}"], "unchanged"),
        (["{'t':'new'}", "{'t':'old'}"], ["'old, v1'", "'new, v2'", "'new, v3'"], "unchanged"),
        (["{'t':'new'}", "{'t':'old'}"], ["'old, v1'", "'new, v2'", "'old, v3'"], "back"),
        (set, ["{'version':'a'}", "{'version':'b'}", "{'version':'b'}"], "declined"),
        (["{'n':7}", "{'n':6}"], ["{'sha':6}", "{'sha':7}", "{'sha':7}"], "declined"),
        (set, ["{'version':'a'}", "{'version':'b'}", "{'version':'c'}"], "differs"),
        (set, ["{'t':'a'}", "{'t':'b'}", "{'t':'c'}"], "differs"),
        (set, ["{'t':'a'}", "{'t':'b'}", "{'pawl/error':'slow down'}"], "differs"),
        (none, ["{'sum':100}", "{'sum':90}", "{'sum':95}"], "differs"),
        (none, ["['a','b']", "[]", "['a']"], "differs"),
        (set, ["{'t':'a','updated':{'s':1,'ns':9}}", "{'t':'b','updated':{'s':2,'ns':2}}", "{'t':'a','updated':{'s':3,'ns':5}}"], "back"),
        (price, ["{'revision':{'price':10}}", "{'revision':{'price':20}}", "{'revision':{'price':15}}"], "differs"),
        (price, ["{'price':10,'sale':10}", "{'price':20,'sale':20}", "{'price':10,'sale':20}"], "unchanged"),
        (none, ["{'auto_update':false}", "{'auto_update':true}", "{'auto_update':true}"], "unchanged"),
        (none, ["{'edited':false}", "{'edited':true}", "{'edited':true}"], "unchanged"),
        (none, ["{'update_channel':'beta'}", "{'update_channel':'off'}", "{'update_channel':'off'}"], "unchanged"),
        (pay, ["{'s':'open','sum':100.1}", "{'s':'paid','sum':70.1}", "{'s':'open','sum':70.1}"], "unchanged"),
        (pay, ["{'sum':100,'spent':0}", "{'sum':69,'spent':30}", "{'sum':100,'spent':30}"], "back"),
        (pay, ["{'sum':'100.00'}", "{'sum':'70.00'}", "{'sum':'40.00'}"], "differs"),
        (pay, ["{'sum':100}", "{'sum':130}", "{'sum':135}"], "differs"),
        (["{'t':'b'}", "{'t':'a','notify':false}"], ["{'t':'a','edited':false}", "{'t':'b','edited':true}", "{'t':'a','edited':true}"], "back"),
        (["{'t':'b'}", "{'t':'a','update_by':'x'}"], ["{'t':'a','update_by':'x'}", "{'t':'b','update_by':'y'}", "{'t':'a','update_by':'y'}"], "back"),
        (["{'t':'b','l':['y']}", "{'t':'a','l':['x']}"], ["{'t':'a','l':[{'n':'x'},{'n':'z'}]}", "{'t':'b','l':[{'n':'y'}]}", "{'t':'a','l':[{'n':'y'}]}"], "unchanged"),
        (pay, ["{'sum':100,'spent':0}", "{'sum':70,'spent':30}", "{'sum':100,'spent':30}"], "back"),
        (["{'id':1,'t':'b'}", "{'id':1,'t':'a'}"], ["{'t':'a','n':4}", "{'t':'b','n':5}", "{'t':'a','n':5}"], "back"),
        (["{'orderId':2,'t':'b'}", "{'orderId':2,'t':'a'}"], ["{'t':'a','n':10}", "{'t':'b','n':12}", "{'t':'a','n':14}"], "back"),
        (["{'n':2,'t':'b'}", "{'t':'a'}"], ["{'t':'a','ModifyIndex':1}", "{'t':'b','ModifyIndex':3}", "{'t':'a','ModifyIndex':5}"], "back"),
        (pay, ["{'paid':0,'refunded':0}", "{'paid':30,'refunded':0}", "{'paid':30,'refunded':30}"], "back"),
        (pay, ["{'paid':0,'refunded':0}", "{'paid':30,'refunded':0}", "{'paid':30,'refunded':10}"], "unchanged"),
        (pay, ["{'sum':100,'spent':0}", "{'sum':70,'spent':30}", "{'sum':40,'spent':60}"], "differs"),
        (pay, ["{'sum':100,'fees':0}", "{'sum':70,'fees':0}", "{'sum':70,'fees':25}"], "unchanged"),
        (["{'qty':[5,4]}"; 2], ["{'pen':50,'ink':20}", "{'pen':45,'ink':16}", "{'pen':50,'ink':16}"], "unchanged"),
        (pay, ["{'s':10,'sum':100}", "{'s':20,'sum':70}", "{'s':10,'sum':70}"], "unchanged"),
        (pay, ["{'sum':100,'updated':1}", "{'sum':70,'updated':1}", "{'sum':70,'updated':31}"], "unchanged"),
        (["{'t':'b','note':'x'}", "{'t':'a'}"], ["{'t':'a','note':[]}", "{'t':'b','note':['x']}", "{'t':'a','note':['x']}"], "back"),
        (["{'t':'b','tag':'x'}", "{'t':'a','tag':'-x'}"], ["{'t':'a','tag':[]}", "{'t':'b','tag':['x']}", "{'t':'a','tag':['x']}"], "unchanged"),
    ] {
        assert_eq!([false, true].map(|is_mixed| judge(calls, states, is_mixed)), [verdict; 2], "{states:?}");
    }
}

#[test]
#[rustfmt::skip]
fn only_an_undo_that_sets_a_value_may_be_sent_again() {
    for (calls, [before, after], verdict) in [
        (["{'n':0}", "{'n':30}"], ["{'sum':30}", "{'sum':0}"], "declined"),
        (["{'to':'closed'}", "{'to':'open'}"], ["{'s':'open'}", "{'s':'closed'}"], "declined"),
        (["{'on':true}", "{'on':false}"], ["{'on':false}", "{'on':true}"], "declined"),
        (["{'notify':true}", "{'notify':false}"], ["{'captured':false}", "{'captured':true}"], "unchanged"),
        (["{'id':1}", "{'s':'confirmed'}"], ["{'s':'confirmed'}", "{'s':'cancelled'}"], "unchanged"),
        (["{'id':1}", "{'t':'a'}"], ["'a'", "null"], "unchanged"),
        (["{'tags':[]}", "{'tags':['a']}"], ["{'tags':['a']}", "{'tags':[]}"], "declined"),
        (["{'t':'b','o':'y'}", "{'t':'a','o':'x'}"], ["{'t':'a','o':'x'}", "{'t':'a','o':'y'}"], "declined"),
        (["{'amount':30}", "{'amount':30}"], ["{'sum':30}", "{'sum':0}"], "unchanged"),
        (["{'sum':-30}", "{'sum':30}"], ["{'sum':30}", "{'sum':0}"], "unchanged"),
        (["{'by':'-30.00'}", "{'by':'30.00'}"], ["{'sum':'30.00'}", "{'sum':'0.00'}"], "unchanged"),
        (["{'n':5}", "{'n':5,'fee':0}"], ["{'sum':0}", "{'sum':5}"], "unchanged"),
        (["{}", "{'add':['a']}"], ["{'tags':['a']}", "{'tags':[]}"], "unchanged"),
        (["{'n':30,'s':'paid'}", "{'n':30,'s':'open'}"], ["{'sum':100,'s':'open'}", "{'sum':70,'s':'paid'}"], "unchanged"),
        (["{'s':'paid'}", "{'s':'open'}"], ["{'sum':100,'s':'open'}", "{'sum':70,'s':'paid'}"], "unchanged"),
        (["{'by':-30,'s':'paid'}", "{'by':30,'s':'open'}"], ["{'s':'open'}", "{'s':'paid'}"], "unchanged"),
        (["{'s':'paid','charge':30}", "{'s':'open','refund':30}"], ["{'s':'open','n':30}", "{'s':'paid','n':30}"], "unchanged"),
        (["{'s':'paid'}", "{'s':'open','refund':true}"], ["{'s':'open'}", "{'s':'paid'}"], "unchanged"),
        (["{'s':'paid'}", "{'s':'open','op':'refund'}"], ["{'s':'open'}", "{'s':'paid'}"], "unchanged"),
        (["{'from':'a','to':'b'}", "{'from':'b','to':'a'}"], ["{'payee':'a'}", "{'payee':'b'}"], "unchanged"),
        (["{'n':5}", "{'n':10,'why':'undo'}"], ["{'n':10,'edits':1}", "{'n':5,'edits':2}"], "declined"),
        (["{'item':'a'}", "{'item':'a'}"], ["{'first':'a'}", "{'first':'b'}"], "unchanged"),
        (["{'id':1}", "{'t':'a'}"], ["{'id':1,'t':'a'}", "{'pawl/error':'gone'}"], "unchanged"),
    ] {
        assert_eq!(judge(calls, [before, after, after], false), verdict, "{calls:?}");
    }
}

#[test]
#[rustfmt::skip]
fn a_function_is_never_known_to_set_a_value_and_must_put_back_all_but_traces() {
    let stuck = |part: &str| Verdict::Unchanged { part: part.into(), sets_old_value: false };
    let differs = |part: &str| Verdict::Differs { part: part.into() };
    let (open, paid) = ("{'s':'open','edits':0,'reason':null}", "{'s':'paid','edits':1,'reason':'x'}");
    for (args, states, verdict) in [
        ("{'s':'paid'}", [open, paid, paid], stuck("edits")),
        ("{'s':'paid'}", [open, paid, "{'s':'open','edits':1,'reason':'y'}"], Verdict::PutBack),
        ("{'s':'paid'}", [open, paid, "{'s':'void','edits':1,'reason':'y'}"], differs("s")),
        ("{'t':'b'}", ["{'t':'a','editor':'ana'}", "{'t':'b','editor':'bot'}", "{'t':'a','editor':'bot'}"], Verdict::PutBack),
        ("{'t':'b'}", ["{'t':'a','log':[1,2]}", "{'t':'b','log':[2,3]}", "{'t':'a','log':[3,4]}"], Verdict::PutBack),
        ("{'t':'b'}", [r"{'t':'a','log':'x'}", r"{'t':'b','log':'x\ny'}", r"{'t':'a','log':'x\ny\nz'}"], Verdict::PutBack),
        ("{'x':'main'}", ["{'sha':'abc'}", "{'sha':'def'}", "{'sha':'def'}"], stuck("sha")),
        ("{'x':'A7'}", ["{'s':'open'}", "{'s':'cancelled'}", "{'s':'error'}"], differs("s")),
        ("{'x':25}", ["{'price':10,'s':'draft'}", "{'price':25,'s':'live'}", "{'price':25,'s':'draft'}"], stuck("price")),
        ("{'x':30}", ["{'sum':90,'spent':5}", "{'sum':60,'spent':35}", "{'sum':90,'spent':35}"], Verdict::PutBack),
    ] {
        let (args, [before, after, undone]) = (&json(args), &states.map(json));
        let undo_args = &[Json::object([("before", before.clone())])];
        let change = Change { args, undo_args, before, after, has_met_other_work: false, has_undo_function: true };
        assert_eq!(change.judge(undone), verdict, "{states:?}");
    }
}

/// Comparing each part with each argument would take hours.
#[test]
fn the_undo_of_a_bulk_update_is_judged() {
    let rows = |qty: u32, version: u32| {
        let rows = (0..5000).map(|id| format!("{{'id':{id},'qty':{},'version':{version}}}", id % 7 + qty));
        format!("{{'rows':[{}]}}", rows.collect::<Vec<_>>().join(","))
    };
    let (old, new) = (rows(0, 1), rows(10, 2));
    assert_eq!(judge([&new, &old], [&old, &new, &rows(0, 3)], true), "back");
    assert_eq!(judge([&new, &old], [&old, &new, &new], false), "declined");
}

#[test]
#[rustfmt::skip]
fn a_failed_action_explains_a_change_only_by_a_value_that_it_gave() {
    let set = ["{'text':'b'}", "{'text':'a'}"];
    for (calls, states, is_own) in [
        (set, ["{'t':'a','rev':1}", "{'t':'a','rev':1}"], true),
        (set, ["{'t':'a','rev':1}", "{'t':'b','rev':2}"], true),
        (set, ["{'t':'a','rev':1}", "{'t':'a','rev':2}"], false),
        (set, ["{'t':'a','o':'x'}", "{'t':'b','o':'y'}"], false),
        (set, ["{'revision':{'n':1,'t':'a'}}", "{'revision':{'n':2,'t':'theirs'}}"], false),
        (["{'tag':'2.0'}", "{'tag':'1.0'}"], ["{'version':'1.0'}", "{'version':'3.0'}"], false),
        (["{'t':'b','tag':'2.0'}", "{'t':'a','tag':'1.0'}"], ["{'t':'a','version':'1.0'}", "{'t':'b','version':'3.0'}"], false),
    ] {
        let ([args, undo], [before, after]) = (calls.map(json), states.map(json));
        let change = Change { args: &args, undo_args: &[undo], before: &before, after: &after, has_met_other_work: false, has_undo_function: false };
        assert_eq!(change.explains_itself(), is_own, "{states:?}");
    }
}

#[test]
#[rustfmt::skip]
fn what_others_wrote_while_an_action_failed_may_stay_if_the_part_that_it_was_to_change_is_as_before() {
    let (set, reopen) = (["{'id':1,'t':'b'}", "{'id':1,'t':''}"], ["{'id':1}", "{'id':1}"]);
    let theirs = ["{'id':1,'t':'','owner':''}", "{'id':1,'t':'','owner':'x'}", "{'id':1,'t':'','owner':'x'}"];
    assert_eq!([judge(set, theirs, true), judge(set, theirs, false)], ["back", "unchanged"]);
    assert_eq!(judge(["{'to':'b'}", "{'to':'a'}"], ["{'t':'a','n':5}", "{'t':'a','n':4}", "{'t':'a','n':3}"], true), "back");
    assert_eq!(judge(["{'l':[1]}", "{'l':[]}"], ["{'l':[],'n':5}", "{'l':[],'n':4}", "{'l':[],'n':4}"], true), "back");
    assert_eq!(judge(["{'t':'b','pay':9}", "{'t':'a'}"], ["{'t':'a','n':9}", "{'t':'a','n':0}", "{'t':'a','n':0}"], true), "unchanged");
    assert_eq!(judge(reopen, theirs, true), "unchanged");
    assert_eq!(judge(["{'t':'b','owner':'x'}", "{'t':''}"], theirs, true), "unchanged");
    assert_eq!(judge(["{'t':'b'}", "{'t':'','owner':''}"], theirs, true), "unchanged");
}

#[test]
fn a_stamp_may_differ_after_an_undo_and_what_came_in_meanwhile_may_not() {
    let put_back = |states: [&str; 3]| {
        let [before, after, undone] = states.map(json);
        has_only_new_stamps(Some(&before), Some(&after), Some(&undone))
    };
    assert!(put_back(["{'title':'a','v':1}", "{'title':'b','v':2}", "{'title':'a','v':3}"]));
    assert!(put_back(["{'log':[1]}", "{'log':[1,2]}", "{'log':[1,2,3]}"]));
    assert!(!put_back(["{'owner':'a','v':1}", "{'owner':'x','v':2}", "{'owner':'x','v':3}"]));
    assert!(!put_back(["[{'v':1}]", "[{'tag':'x','v':2}]", "[{'tag':'x','v':3}]"]));
    assert!(!put_back(["{'title':'a','n':1}", "{'title':'a','n':2}", "{'title':'theirs','n':1}"]));
    assert!(put_back(["{'updated':1,'n':1}", "{'updated':1,'n':2}", "{'updated':2,'n':1}"]));
    assert!(put_back(["{'updated':{'seconds':1}}", "{'updated':{'seconds':1}}", "{'updated':{'seconds':2}}"]));
    assert!(!put_back(["{'tag':'x','v':1}", "{'v':2}", "{'v':3}"]));
}

#[test]
#[rustfmt::skip]
fn calls_account_only_for_what_they_gave_or_put_back_and_for_stamps() {
    let (undo, nested) = (&["{'t':'a'}", "{'n':1}"][..], &["{'body':{'version':'1.0'}}"][..]);
    for (calls, states, is_own) in [
        (undo, ["{'t':'a','n':1,'rev':1}", "{'t':'b','n':2,'rev':2}", "{'t':'b','n':2,'rev':2}"], true),
        (undo, ["{'t':'a','n':1,'rev':1}", "{'t':'b','n':2,'rev':2}", "{'t':'a','n':2,'rev':3}"], true),
        (undo, ["{'t':'a','n':1,'rev':1}", "{'t':'b','n':2,'rev':2}", "{'t':'c','n':2,'rev':3}"], false),
        (undo, ["{'t':'a','n':1,'rev':1}", "{'t':'b','n':2,'rev':2}", "{'t':'b','n':3,'rev':3}"], false),
        (undo, ["{'t':'a'}", "{'t':'b'}", "{'t':'b','tag':'x'}"], false),
        (undo, ["{'t':'a'}", "{'t':'b'}", "{'pawl/error':'gone'}"], false),
        (undo, ["{'notes':[]}", "{'notes':[1]}", "{'notes':[1,2]}"], false),
        (undo, ["{'due':'2026-01'}", "{'due':'2026-02'}", "{'due':'2026-03'}"], false),
        (nested, ["{'version':'0.9'}", "{'version':'2.0'}", "{'version':'2.1'}"], false),
        (&["{'to':'1.0'}"], ["{'version':'1.0'}", "{'version':'2.0'}", "{'version':'2.1'}"], false),
        (&["{'text':'b','n':2}"], ["{'t':'a','n':1}", "{'t':'a','n':1}", "{'t':'b','n':2}"], true),
        (undo, ["{'updateTime':1}", "{'updateTime':1}", "{'updateTime':2}"], true),
        (undo, ["{'updated':{'seconds':1}}", "{'updated':{'seconds':1}}", "{'updated':{'seconds':2}}"], true),
        (&["{'price':20}"], ["10", "10", "20"], true),
        (&["{'price':20}"], ["10", "10", "35"], false),
        (&["{'id':2}"], ["{'n':1}", "{'n':1}", "{'n':2}"], false),
    ] {
        let (calls, values) = (Vec::from_iter(calls.iter().copied().map(json)), states.map(json));
        assert_eq!(is_work_of(&calls, false, values.each_ref().map(Some)), is_own, "{states:?}");
    }
    let counted = ["{'edits':1}", "{'edits':2}", "{'edits':3}"].map(json);
    let is_own = |args, is_done| is_work_of(&[json(args)], is_done, counted.each_ref().map(Some));
    assert_eq!([is_own("{}", true), is_own("{}", false), is_own("{'edits':1}", true)], [true, false, false]);
}

#[test]
fn only_stamps_may_change_between_an_undo_and_its_redo() {
    let (args, before, after) = (json("{'t':'b'}"), json("{'t':'a','v':1,'n':1}"), json("{'t':'b','v':2,'n':1}"));
    let acted = Change {
        args: &args,
        undo_args: &[],
        before: &before,
        after: &after,
        has_met_other_work: false,
        has_undo_function: false,
    };
    let holds = |now| acted.is_as_undone(&json("{'t':'a','v':3,'n':1}"), &json(now));
    assert!(holds("{'t':'a','v':7,'n':1}"));
    assert!(!holds("{'t':'c','v':4,'n':1}") && !holds("{'t':'a','v':4,'n':2}"));
    let [before, after, later] = ["{'version':'a'}", "{'version':'b'}", "{'version':'c'}"].map(json);
    assert!(!Change { before: &before, after: &after, ..acted }.is_as_undone(&before, &later));
}
