//! Transitions, and `shared on`.

use tappet_events::Type;

use super::states::States;
use crate::Diagnostic;
use crate::check::code::Site;
use crate::check::conditional::Want;
use crate::check::scope::Scope;
use crate::check::{Checked, Checker, all, build};
use crate::diagnostic::listed;
use crate::ir::{self, Expr, Stmt, TIMERS_MAX};
use crate::source::Span;
use crate::syntax::ast::{self, MemberKind, Trigger};

impl<'a> Checker<'a> {
    /// Adds the transitions and shared handlers to `built`. Gives where each transition is written.
    pub(super) fn transitions(
        &mut self,
        machine: &'a ast::Machine,
        states: &States<'a>,
        built: &mut ir::Machine,
        scope: &Scope<'a>,
    ) -> Checked<Vec<Span>> {
        let (mut written, mut handlers, mut state_count) = (Vec::new(), Vec::new(), 0);
        for member in &machine.members {
            match &member.kind {
                MemberKind::State(state) => {
                    written.extend(state.transitions.iter().map(|transition| (Some(state_count), transition)));
                    state_count += 1;
                }
                MemberKind::Transition(transition) => written.push((None, transition)),
                MemberKind::SharedHandler(handler) => {
                    handlers.push(self.descend(handler.head, |it| it.shared_handler(handler, &built.ports, scope)));
                }
                _ => {}
            }
        }
        let transitions = all(written.iter().map(|&(state, transition)| {
            self.descend(transition.head, |checker| checker.transition(transition, state, states, &built.ports, scope))
        }));
        (built.transitions, built.shared_handlers) = (transitions?, all(handlers)?);
        if let Some(&extra) = built.timers().get(TIMERS_MAX) {
            return self.error(written[extra].1.head, format!("a machine has at most {TIMERS_MAX} timers"));
        }
        Ok(written.iter().map(|(_, transition)| transition.head).collect())
    }

    fn transition(
        &mut self,
        transition: &'a ast::Transition,
        state: Option<usize>,
        states: &States<'a>,
        ports: &[ir::Port],
        scope: &Scope<'a>,
    ) -> Checked<ir::Transition> {
        self.code.current_port = None;
        let mut timer = |value, ty: Type| self.at_site(Site::Query, |checker| checker.timer(value, &ty, scope));
        let trigger = match &transition.trigger {
            Trigger::After(span) => timer(span, Type::Duration).map(ir::Trigger::After),
            Trigger::At(time) => timer(time, Type::Time).map(ir::Trigger::At),
            Trigger::End => Ok(ir::Trigger::End),
            Trigger::On(name) => {
                let port = self.port(name, ports)?;
                self.code.current_port = Some(port);
                Ok(ir::Trigger::Event(port))
            }
            Trigger::Immediate => {
                self.code.current_port = state.and_then(|state| states.readable[state]);
                Ok(ir::Trigger::Immediate)
            }
        };
        let code = self.guard_and_action(transition, Site::Query, Site::Action, scope);
        let Some(target) = states.target(transition) else {
            let name = transition.target.as_ref().expect("a missing arrow stays");
            let names = states.declared.iter().map(|state| state.name.text.as_str()).chain(["done"]);
            let error = Diagnostic::error(format!("there is no state `{}`", name.text)).at(name.span);
            return self.fail(error.suggest(&name.text, names));
        };
        let (guard, action) = code?;
        Ok(ir::Transition { state, trigger: trigger?, guard, action, target, place: self.place })
    }

    fn timer(&mut self, value: &'a ast::Expr, ty: &Type, scope: &Scope<'a>) -> Checked<Expr> {
        self.argument_or_null(crate::check::call::Argument::written(value), ty, scope).map(build::some)
    }

    fn port(&mut self, name: &ast::Name, ports: &[ir::Port]) -> Checked<usize> {
        let names = || ports.iter().map(|port| port.name.as_str());
        names().position(|port| port == name.text).ok_or_else(|| {
            let error = Diagnostic::error(format!("`{}` is not one of the machine's streams", name.text)).at(name.span);
            self.report(
                error.note(format!("it is given {}", listed(names()))).suggest(&name.text, names().chain(["end"])),
            )
        })
    }

    fn guard_and_action(
        &mut self,
        transition: &'a ast::Transition,
        guard_site: Site,
        action_site: Site,
        scope: &Scope<'a>,
    ) -> Checked<(Option<Expr>, Vec<Stmt>)> {
        let guard = transition.guard.as_ref().map(|guard| self.at_site(guard_site, |it| it.holds(guard, scope)));
        let mut action = Vec::new();
        if let Some(block) = &transition.action {
            build::perform(
                self.at_site(action_site, |checker| checker.body(block, Want::Nothing, scope))?,
                &mut action,
            );
        }
        Ok((guard.transpose()?.filter(|guard| build::truth_of(guard) != Some(true)), action))
    }

    fn shared_handler(
        &mut self,
        handler: &'a ast::Transition,
        ports: &[ir::Port],
        scope: &Scope<'a>,
    ) -> Checked<ir::SharedHandler> {
        let Trigger::On(name) = &handler.trigger else {
            return self.error(handler.head, "`shared on` needs a shared stream");
        };
        let port = self.port(name, ports)?;
        if !ports[port].shared {
            let error = Diagnostic::error(format!("`{}` is not a shared stream", name.text)).at(name.span);
            return self.fail(error.hint(format!("declare the parameter as `shared {}: …`", name.text)));
        }
        if let Some(target) = &handler.target {
            return self.error(target.span, "`shared on` runs once for all keys, so it has no state to change");
        }
        self.code.current_port = Some(port);
        let (guard, action) = self.guard_and_action(handler, Site::SharedGuard, Site::SharedAction, scope)?;
        Ok(ir::SharedHandler { port, guard, action })
    }
}
