<?php

namespace Drover\Tests;

use Drover\Tests\Support\WorkerTestCase;

final class WorkerLoopTest extends WorkerTestCase
{
    public function testAHandlerSeesTheJobsFacts(): void
    {
        $this->boot('$worker->fallback(fn ($payload, $job) => [$payload, ...get_object_vars($job)]);');
        $raw = '{"big":123456789012345678901234567890,"exact":9007199254740993,"empty":{}}';
        $this->worker->send($this->job('App\\"邮件"', ['previous' => true]), $raw, '{"sent":1}');

        self::assertSame([
            ['big' => '123456789012345678901234567890', 'exact' => 9007199254740993, 'empty' => []],
            'id' => 'id1',
            'type' => 'App\\"邮件"',
            'queue' => 'mail',
            'attempt' => 1,
            'rawPayload' => $raw,
            'args' => ['region' => 'eu'],
            'previous' => ['sent' => 1],
        ], $this->answerTo(1)['result']);
    }

    public function testAPayloadLargerThanThePipeArrivesWhole(): void
    {
        $this->bootWithHandler('return md5($payload);');
        $text = str_repeat('é0123456', 300_000);

        self::assertSame(md5($text), $this->perform('it', "\"{$text}\"")['result']);
    }

    public function testJobsWrittenAheadAreAnsweredInOrder(): void
    {
        $this->boot();
        for ($n = 1; $n <= 300; $n++) {
            $this->worker->send($this->job('echo', ['start_by' => 2 ** 50]), "{$n}");
        }
        for ($n = 1; $n <= 300; $n++) {
            self::assertSame(['op' => 'done', 'ref' => $n, 'result' => $n], $this->answerTo($n));
        }
    }

    public function testALateJobIsSkippedWithThoseBehindItUntilOneHasNoDeadline(): void
    {
        $this->boot();
        $this->worker->send($this->job('echo'), '0');
        $clock = $this->worker->frame()['clock'];
        $this->worker->frame();
        $soon = ['start_by' => $clock + 3_600_000_000];
        foreach ([$soon, ['start_by' => $clock], $soon, [], $soon] as $fields) {
            $this->worker->send($this->job('echo', $fields), '1');
        }

        $answers = array_map(fn ($ref) => $this->answerTo($ref)['op'], range(2, 6));
        self::assertSame(['done', 'skipped', 'skipped', 'done', 'done'], $answers);
    }

    public function testAnAnswerIsNotHeldWhileTheNextJobRuns(): void
    {
        $this->bootWithHandler('sleep(1000);');
        $this->worker->send($this->job('echo'), '1', $this->job('it'), 'null');

        self::assertSame('done', $this->answerTo(1)['op']);
        self::assertHas(['op' => 'taking', 'ref' => 2], $this->worker->frame());
    }

    public function testCancelledSeesItsCancelBehindOtherJobsAndIsNotFooledByAPayload(): void
    {
        $this->bootWithHandler('
            $job->progress(250, $job->cancelled() ? "fooled" : "waiting");
            while (!$job->cancelled()) { usleep(1000); }
            return "stopped";');
        $lookalike = '{"op":"cancel","ref":1}';
        $this->worker->send($this->job('it'), 'null', $this->job('echo', ['previous' => true]), $lookalike, $lookalike);
        self::assertHas(['op' => 'progress', 'percent' => 100, 'message' => 'waiting'], $this->answerTo(1));

        $this->worker->send(['op' => 'cancel', 'ref' => 1]);
        self::assertSame('stopped', $this->worker->frame()['result']);
        self::assertSame(['op' => 'cancel', 'ref' => 1], $this->answerTo(2)['result']);
    }

    public function testUnknownFramesAreIgnoredAndAMessageIsRefused(): void
    {
        $this->boot();
        $this->worker->send(['op' => 'later'], ['op' => 'message', 'ref' => 9], '{"op":"stop"}');

        self::assertStringContainsString('takes no messages', $this->worker->frame()['error']['message']);
        $this->assertStillWorks();
    }

    public function testMiddlewareWrapsEveryJobWithTheFirstOutermost(): void
    {
        $this->boot('
            $worker->middleware(fn ($payload, $job, $next) => "a(" . $next($payload . "1", $job) . ")");
            $worker->middleware(fn ($payload, $job, $next) => "b(" . $next($payload . "2", $job) . ")");
            $worker->fallback(fn () => "other");');

        self::assertSame('a(b(x12))', $this->perform('echo', '"x"')['result']);
        self::assertSame('a(b(other))', $this->perform('unknown')['result']);
    }

    public function testHooksRunAtStartWhenIdleAndAtStop(): void
    {
        $this->boot('
            $worker->onStart(fn ($hello) => print("start {$hello->name} {$hello->index};"));
            $worker->onIdle(fn () => throw new Exception("idle broke"))->onIdle(fn () => print("idle;"));
            $worker->onStop(fn () => print("stop;"));', 'idleAfter: 0.01');
        $this->worker->awaitOutput('idle;');
        self::assertStringStartsWith('drover: shop php.2', file_get_contents("/proc/{$this->worker->pid}/cmdline"));
        $this->worker->send($this->job('echo'), '1', ['op' => 'stop']);

        self::assertSame('done', $this->answerTo(1)['op']);
        self::assertSame(0, $this->worker->wait());
        self::assertMatchesRegularExpression('/^start php 2;.*idle broke.*\nidle;stop;$/s', $this->worker->output());
    }

    public function testStopLeavesTheJobsBehindUntaken(): void
    {
        $this->bootWithHandler('$worker->stop();');
        $this->worker->send($this->job('it'), 'null', $this->job('echo'), '1');

        self::assertSame('done', $this->answerTo(1)['op']);
        self::assertNull($this->worker->frame());
    }

    public function testAWorkerExitsWhenItsNodeHasGone(): void
    {
        $this->boot();
        $this->worker->closeInput();

        self::assertSame(0, $this->worker->wait());
    }

    public function testAFailedStartHookIsTheReasonThatItCouldNotBoot(): void
    {
        $code = '(new Drover\Worker())->onStart(fn () => throw new Exception("no database"))->run();';
        $worker = $this->spawn($this->script($code), pipes: true);

        $frame = $worker->frame();
        self::assertSame(['fatal', 'no database'], [$frame['op'], $frame['error']['message']]);
        self::assertNull($worker->frame());
    }

    public function testRunByHandItSaysHowToRunIt(): void
    {
        $worker = $this->spawn($this->script('(new Drover\Worker())->run();'));

        self::assertSame(2, $worker->wait());
        self::assertStringContainsString('worker = "php script.php"', $worker->output());
    }
}
