<?php

namespace Drover\Tests;

use Drover\Support\Timers;
use Drover\Tests\Support\Child;
use Drover\Tests\Support\Node;
use Drover\Tests\Support\TestCase;

final class ProcessTest extends TestCase
{
    private const HOOKS = '$p->onStop(fn () => print("stop;"))->onShutdown(fn () => print("shutdown;"));';

    public function testARepeatingTimerKeepsToItsGridAndDropsTicksThatASlowRunCovered(): void
    {
        $now = 0.0;
        $clock = function () use (&$now): float {
            return $now;
        };
        $timers = new Timers();
        $timers->add('tick', 10.0, 10.0, 'time');
        $dues = [];
        foreach ([0.5, 3, 25, 0] as $runTime) {
            $now = $timers->nextDue() + 0.25;
            foreach ($timers->due($clock) as $callback) {
                $now += $runTime;
            }
            $dues[] = $timers->nextDue();
        }

        self::assertSame([20.0, 30.0, 60.0, 70.0], $dues);
    }

    public function testByHandTimersRunUntilNoneIsLeft(): void
    {
        $output = $this->succeed($this->process('
            $p->onError(fn ($error) => print("{$error->getMessage()};"));
            $p->after(0, fn () => print("replaced;"), name: "once");
            $p->after(0, fn () => print("{$p->name} {$p->index};"), name: "once");
            $p->cancel($p->after(0, fn () => print("cancelled;")));
            $p->every(0.001, function () use ($p, &$runs) {
                if (++$runs === 3) { $p->cancel("tick"); }
                throw new Exception("tick {$runs}");
            }, name: "tick");
            $p->run();'));

        self::assertSame('script 0;tick 1;tick 2;tick 3;shutdown;', $output);
    }

    public function testTimersDoNotRunInsideEachOthersSleep(): void
    {
        $output = $this->succeed($this->process('
            $p->after(0, function () use ($p) { echo "a("; $p->sleep(0.05); echo ");"; });
            $p->after(0.001, fn () => print("b;"));
            $p->run();'));

        self::assertSame('a();b;shutdown;', $output);
    }

    public function testAnErrorWithNoHookIsLogged(): void
    {
        $output = $this->succeed($this->process('$p->after(0, fn () => throw new Error("oops"), "check"); $p->run();'));

        self::assertStringContainsString('the timer check failed: Error: oops', $output);
    }

    public function testMessagesAreAnsweredEvenAfterOneFails(): void
    {
        $process = $this->underNode('$p->onMessage(fn ($n) => [intdiv(6, $n), $p->name, $p->args])->run();');
        $process->send(['op' => 'message', 'ref' => 1], '0', ['op' => 'message', 'ref' => 2], '3');

        self::assertSame('Division by zero', $process->frame()['error']['message']);
        self::assertSame(['op' => 'reply', 'ref' => 2, 'result' => [2, 'php', ['region' => 'eu']]], $process->frame());
    }

    public function testAMessageWithNoHandlerIsRefused(): void
    {
        $process = $this->underNode('$p->run();');
        $process->send(['op' => 'message', 'ref' => 1], '0');

        self::assertStringContainsString('no onMessage()', $process->frame()['error']['message']);
    }

    /**
     * @testWith ["frame"]
     *           ["end of input"]
     *           ["signal"]
     */
    public function testAStopCutsASleepShort(string $how): void
    {
        $process = $this->underNode('while ($p->running()) { $p->sleep(1000); } echo "after;";');
        match ($how) {
            'frame' => $process->send(['op' => 'stop']),
            'end of input' => $process->closeInput(),
            'signal' => posix_kill($process->pid, SIGTERM),
        };

        self::assertSame(0, $process->wait());
        self::assertSame('stop;after;shutdown;', $process->output());
    }

    public function testTheShutdownHookRunsAfterAnExitButNotInAFork(): void
    {
        $output = $this->succeed($this->process('
            $p->after(0, fn () => pcntl_fork() && pcntl_wait($status));
            $p->after(0, function () { echo "second;"; exit(0); });
            $p->run();'));

        self::assertSame('second;shutdown;', $output);
    }

    public function testARealNodeSendsMessagesAndStopsIt(): void
    {
        $command = json_encode($this->process('
            $p->after(0, fn () => print("up;\n"));
            $p->onMessage(fn ($message) => [$message, $p->name, $p->args])->onShutdown(fn () => touch("clean"))->run();
        '), JSON_UNESCAPED_SLASHES);
        $node = new Node($this, "[process.orders]\ncommand = {$command}\nargs = { region = 'eu' }\n");
        $node->process->awaitOutput('up;');

        $reply = $this->succeed([Node::binary(), 'send', 'orders', '"hi"']);
        self::assertStringContainsString('["hi","orders",{"region":"eu"}]', $reply);
        $node->process->kill(SIGTERM);
        self::assertFileExists($this->path('clean'));
    }

    private function process(string $code): array
    {
        return $this->script('$p = new Drover\Process();' . self::HOOKS . $code);
    }

    private function underNode(string $code): Child
    {
        $process = $this->spawn($this->process($code), pipes: true);
        self::assertSame('ready', $process->frame()['op']);

        return $process;
    }
}
